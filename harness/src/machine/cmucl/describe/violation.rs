//! The sentence for each broken rule, and what each word in it stands for.

use callcheck_model::cmucl::{Event, Heap, Place, Poison, Poll, Rule, Stop, Violation, WordSize};
use callcheck_native::disassembly::Disassembler;
use callcheck_native::emit::cmucl::{Halt, Layout};
use callcheck_native::host::cpu::Ending;
use callcheck_native::host::cpu::interrupt::POISON;
use callcheck_native::host::process::signal_name;

use crate::machine::cmucl::executor::{Breach, Executor};
use crate::machine::cmucl::symptom::occasion;

pub(super) struct Wording<'a> {
    pub executor: &'a Executor,
    pub code: Disassembler<'a>,
    pub breach: Breach,
}

impl Wording<'_> {
    pub fn sentence(&self) -> String {
        let occasion = occasion(self.breach.halt);
        let Some(violation) = self.breach.violation else { return self.wrong_halt() };
        match violation {
            Violation::WrongStop { expected, found } => {
                format!("control reached {} where {} was due", stop(found), event(expected))
            }
            Violation::WrongWord { rule, place, expected, found } => format!(
                "{occasion}, {} should hold {} and holds {}",
                self.place(place),
                self.required(rule, expected),
                self.found(rule, found)
            ),
            Violation::WrongSignal { count: 1 } => "one value was returned as several".into(),
            Violation::WrongSignal { count } => format!("{count} values were returned as one"),
            Violation::Exposed { address, csp } => format!(
                "{occasion}, the stack pointer is at {} and must cover {}",
                self.address(csp),
                self.place(Place::Stack(address))
            ),
            Violation::OutsideStack { address } => {
                format!("{occasion}, a frame reaches {address:#x}, outside the stack")
            }
            Violation::Misaligned => format!("{occasion}, the stack pointer is not at a word"),
            Violation::DirectionFlag => format!("{occasion}, the direction flag is set"),
            Violation::EscapedPoll(place) => {
                format!("an interrupt was pending, and {} did not serve it", poll(place))
            }
            Violation::MissedOverflow(place) => {
                format!("the stack was past its limit, and {} did not report it", poll(place))
            }
            Violation::FalseOverflow => "a poll reported an overflow within the limit".into(),
            Violation::FalseInterrupt => "a poll reported an interrupt, with none pending".into(),
            Violation::NotNoted { address } => {
                format!("a collection found no liveness map for {}", self.code.locate(address))
            }
            Violation::Garbage { place, found } => format!(
                "a collection took {} for a Lisp object, and it holds {}",
                self.place(place),
                self.word(found)
            ),
        }
    }

    /// Expected against observed, where there are two words to compare.
    pub fn table(&self) -> String {
        let Some(Violation::WrongWord { rule, place, expected, found }) = self.breach.violation
        else {
            return String::new();
        };
        let width = 2 + self.size().bytes(2u8) as usize;
        format!(
            "{}\n  expected  {expected:#0width$x}  {}\n  observed  {found:#0width$x}  {}\n",
            self.place(place),
            self.required(rule, expected),
            self.found(rule, found)
        )
    }

    fn wrong_halt(&self) -> String {
        match self.breach.halt {
            Halt::Died(Ending::Fault { signal, at, .. }) if self.code.decode(at).is_some() => {
                format!("{} at {}", signal_name(signal), self.code.locate(at))
            }
            Halt::Died(Ending::Fault { signal, at, .. }) => {
                format!("{} after a jump to {}", signal_name(signal), self.word(at))
            }
            Halt::Died(Ending::Hang { .. }) => "it runs without reaching its next stop".into(),
            Halt::Died(Ending::SystemCall { number, at }) => {
                format!("system call {number} at {}", self.code.locate(at))
            }
            _ => "control strayed between the functions and the runtime's routines".into(),
        }
    }

    fn size(&self) -> WordSize {
        self.executor.convention.word
    }

    fn place(&self, place: Place) -> String {
        match place {
            Place::Register(register) => self.executor.convention.name(register),
            Place::InstructionPointer => "the instruction pointer".into(),
            Place::Limit => "the stack's limit".into(),
            Place::SavedLimit => "the saved limit".into(),
            Place::Stack(address) if address < self.breach.base => {
                let slot = (self.breach.base - address - 1) / self.size().bytes(1u8);
                format!("slot {slot} of the newest frame")
            }
            Place::Stack(address) => format!("the word at {}", self.address(address)),
        }
    }

    /// An address in the stack, relative to the newest frame.
    fn address(&self, address: u64) -> String {
        match address.wrapping_sub(self.breach.base) as i64 {
            0 => "the frame's base".into(),
            distance => format!("the frame's base{distance:+}"),
        }
    }

    fn required(&self, rule: Rule, word: u64) -> String {
        match rule {
            Rule::ReturnAddress => "this call's return address".into(),
            Rule::Callee => "the object that was called".into(),
            Rule::SavedFramePointer => "the caller's CFP".into(),
            Rule::FramePointer if matches!(self.breach.halt, Halt::Returned(_)) => {
                "the caller's CFP".into()
            }
            Rule::CallersStack => "what the root's caller left there".into(),
            Rule::Reserved => "what the runtime keeps there".into(),
            _ => self.found(rule, word),
        }
    }

    fn found(&self, rule: Rule, word: u64) -> String {
        let one = self.executor.convention.fixnum_one;
        match rule {
            Rule::Count if word.is_multiple_of(one) && word / one <= u8::MAX.into() => {
                format!("the count {}", word / one)
            }
            Rule::Mutator => (0..Layout::TASKS)
                .find(|&task| self.executor.image.layout().stack(task).contains(&word))
                .map_or_else(|| self.word(word), |task| format!("the identity of task {task}")),
            _ => self.word(word),
        }
    }

    /// Where a word came from.
    fn word(&self, word: u64) -> String {
        let (image, size) = (&self.executor.image, self.size());
        if let Some(value) = Heap::value_at_any_time(word, size).or(Heap::FIXNUMS.value(word)) {
            let has_moved = self.breach.heap.value(word).is_none() && !value.is_raw();
            return format!("{value}{}", if has_moved { ", at its old address" } else { "" });
        }
        match Poison::recognise(word, size) {
            Some(Poison::Scratch(register)) => {
                format!("junk that was in {}", self.executor.convention.name(register))
            }
            Some(Poison::DeadSlot) => "junk from a dead slot".into(),
            Some(Poison::Stale) => "a stale word of the stack".into(),
            Some(Poison::Collected) => "junk left by a collection that took it for dead".into(),
            None if word == size.truncate(u64::from_ne_bytes([POISON; 8])) => {
                "junk left by a signal".into()
            }
            None if word == self.executor.convention.nil => "NIL".into(),
            None if image.landings().contains(&word) => "a return address".into(),
            None if self.code.decode(word).is_some() => {
                format!("the address of {}", self.code.locate(word))
            }
            None if (0..Layout::TASKS).any(|task| image.layout().stack(task).contains(&word)) => {
                self.address(word)
            }
            None => format!("{word:#x}"),
        }
    }
}

fn stop(stop: Stop) -> String {
    match stop {
        Stop::Entry(function) => format!("the entry of function {}", function.0),
        Stop::Inspection => "an inspection".into(),
        Stop::Return => "a return address".into(),
        Stop::Poll => "a poll".into(),
    }
}

fn event(event: Option<Event>) -> String {
    match event {
        Some(Event::Entry(entry)) => stop(Stop::Entry(entry.function)),
        Some(Event::Inspection(frame)) => format!("an inspection of function {}", frame.function.0),
        Some(Event::Return(..)) => "a return".into(),
        Some(Event::Poll(place)) => poll(place).into(),
        None => "nothing more".into(),
    }
}

fn poll(poll: Poll) -> &'static str {
    match poll {
        Poll::ExternalEntry => "the poll at an external entry",
        Poll::LocalCall => "the poll before a local call",
        Poll::BackwardBranch => "the poll at a backward branch",
    }
}
