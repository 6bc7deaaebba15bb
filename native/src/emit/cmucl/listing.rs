//! What the compiler knows about its code: the sequence that each instruction belongs to, and
//! the noted locations.

use std::ops::Range;

/// A named run of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "`name` says what each is")]
pub enum Sequence {
    NamedCall,
    UnnamedCall,
    LocalCall,
    TailCall,
    ValuesCall,
    TailValuesCall,
    ClosureTrampoline,
    Prologue,
    RestPrologue,
    ReturnSingle,
    ReturnMultiple,
    ReturnUnknown,
    ReceiveOne,
    ReceiveFew,
    ReceiveMany,
    ReceiveUnknown,
    Grow,
    Poll,
    RequestInterrupt,
    ServePoll,
    ExtendStack,
    SwitchTask,
    /// The code of a real compiler.
    Lifted,
    /// Code that is no part of the convention: it makes up variables, counts loops and halts.
    Scaffolding,
}

impl Sequence {
    /// Its name in listings.
    pub fn name(self) -> &'static str {
        match self {
            Self::NamedCall => "named-call",
            Self::UnnamedCall => "unnamed-call",
            Self::LocalCall => "local-call",
            Self::TailCall => "tail-call",
            Self::ValuesCall => "values-call",
            Self::TailValuesCall => "tail-values-call",
            Self::ClosureTrampoline => "closure-trampoline",
            Self::Prologue => "prologue",
            Self::RestPrologue => "rest-prologue",
            Self::ReturnSingle => "return-single",
            Self::ReturnMultiple => "return-multiple",
            Self::ReturnUnknown => "return-unknown",
            Self::ReceiveOne => "receive-one",
            Self::ReceiveFew => "receive-few",
            Self::ReceiveMany => "receive-many",
            Self::ReceiveUnknown => "receive-unknown",
            Self::Grow => "grow",
            Self::Poll => "poll",
            Self::RequestInterrupt => "request-interrupt",
            Self::ServePoll => "serve-poll",
            Self::ExtendStack => "extend-stack",
            Self::SwitchTask => "switch-task",
            Self::Lifted => "lifted",
            Self::Scaffolding => "scaffolding",
        }
    }
}

/// A noted location, with what is live there. Slots are counted down from the frame's base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// The location.
    pub address: u64,
    /// The slots that hold Lisp objects. They are allotted like a stack, so they are consecutive.
    pub live: Range<u16>,
    /// The slots of the non-descriptor section.
    pub raw: Range<u16>,
    /// The registers that hold Lisp objects, a bit for each.
    pub live_registers: u16,
    /// The registers that hold other words that are needed.
    pub raw_registers: u16,
    /// The number of arguments in a frame that is built and not yet current.
    pub outgoing: Option<u8>,
}

/// Both tables are in order of address.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Each sequence runs until the next begins.
    starts: Vec<(u64, Sequence)>,
    notes: Vec<Note>,
    end: u64,
}

impl Listing {
    /// Every sequence, with its addresses.
    pub fn sequences(&self) -> impl Iterator<Item = (Sequence, Range<u64>)> {
        let ends = self.starts.iter().skip(1).map(|&(start, _)| start).chain([self.end]);
        self.starts.iter().zip(ends).map(|(&(start, sequence), end)| (sequence, start..end))
    }

    /// The sequence that holds `address`.
    pub fn sequence_at(&self, address: u64) -> Option<Sequence> {
        let earlier = &self.starts[..self.starts.partition_point(|&(start, _)| start <= address)];
        earlier.last().filter(|_| address < self.end).map(|&(_, sequence)| sequence)
    }

    /// The note of exactly this location.
    pub fn note_at(&self, address: u64) -> Option<&Note> {
        self.note_up_to(address).filter(|note| note.address == address)
    }

    /// The noted start of the poll that holds `address`.
    pub(super) fn poll_at(&self, address: u64) -> Option<u64> {
        let is_poll = self.sequence_at(address) == Some(Sequence::Poll);
        self.note_up_to(address).filter(|_| is_poll).map(|note| note.address)
    }

    /// The address after the last instruction.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn begin(&mut self, address: u64, sequence: Sequence) {
        self.starts.pop_if(|(start, _)| *start == address);
        if self.starts.last().is_none_or(|&(_, last)| last != sequence) {
            self.starts.push((address, sequence));
        }
    }

    pub(super) fn note(&mut self, note: Note) {
        self.notes.push(note);
    }

    /// Makes `end` the end of the code, and forgets whatever was after it.
    pub(super) fn end_at(&mut self, end: u64) {
        if end < self.end {
            self.starts.retain(|&(start, _)| start < end);
            self.notes.retain(|note| note.address < end);
        }
        self.end = end;
    }

    fn note_up_to(&self, address: u64) -> Option<&Note> {
        self.notes[..self.notes.partition_point(|note| note.address <= address)].last()
    }
}
