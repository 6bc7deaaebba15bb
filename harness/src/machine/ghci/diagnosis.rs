//! What went wrong in a step, as data, and which failures count as one.

use std::hash::BuildHasher;
use std::mem::{Discriminant, discriminant};

use callcheck_model::ghci::{Exit, Frame, Gpr, Place, Requirement, Role, Rule};
use callcheck_native::host::cpu::Ending;
use rustc_hash::FxBuildHasher;

use super::executor::{Executor, FailedStep};
use crate::machine::{BareVerdict, Death};

/// The processor's exception vectors.
const PAGE_FAULT: u8 = 14;
const PROTECTION_FAULT: u8 = 13;

#[derive(Clone, Copy)]
pub(super) enum Diagnosis {
    /// The subject has no frame for the step, and need not have one.
    NoFrame,
    /// It has none, although it has the rest of that frame's family.
    Gap,
    /// It called the symbol at this address, which it does not define. That may well be right.
    CallsOut(u64),
    /// It took an exit, or jumped to where there is no code, with `requirement` unmet.
    Broke {
        requirement: Requirement,
        observed: u64,
    },
    /// It wrote to read-only memory.
    Wrote {
        rule: Rule,
        memory: &'static str,
    },
    Crash {
        signal: i32,
        accessed: Option<u64>,
    },
    SystemCall(u64),
    Hang,
}

impl Diagnosis {
    /// Reads the registers and memory that `failed` has left.
    pub fn of(executor: &Executor, failed: FailedStep) -> Self {
        let Some(ending) = failed.ending else {
            return if failed.is_gap { Self::Gap } else { Self::NoFrame };
        };
        let (after, scene) = (executor.after(ending), &executor.scene);
        match ending {
            Ending::SystemCall { number, .. } => Self::SystemCall(number),
            Ending::Hang { .. } => Self::Hang,
            Ending::Fault { signal, vector, at, accessed } if after.control == 0 => {
                Self::of_signal(executor, signal, vector, at, accessed)
            }
            Ending::Exit(_) | Ending::Fault { .. } => {
                let requirement = scene.violation(&after).expect("the oracle disagreed");
                Self::Broke { requirement, observed: after.at(requirement.place) }
            }
        }
    }

    fn of_signal(executor: &Executor, signal: i32, vector: u8, at: u64, accessed: u64) -> Self {
        let (mapped, memory) = (&executor.mapped, &executor.memory);
        let (gprs, setup) = (&executor.cpu.registers().gprs, executor.scene.setup());
        let rsp = gprs[Gpr::C_STACK.index()];
        let has_return_address = rsp < setup.rsp
            && memory.read(rsp).is_some_and(|word| mapped.code.addresses().contains(&word));
        let went_to = match vector {
            PAGE_FAULT if at == accessed => Some(at),
            // A jump to an address that is not canonical faults before it is taken.
            PROTECTION_FAULT => executor.code().jump_target(at, gprs, |it| memory.read(it)),
            _ => None,
        };
        match (went_to, memory.guarding(accessed)) {
            (Some(target), _)
                if has_return_address && mapped.undefined_addresses().contains(&target) =>
            {
                Self::CallsOut(target)
            }
            (Some(observed), _) => Self::Broke { requirement: executor.scene.control(), observed },
            (None, Some((rule, memory))) => Self::Wrote { rule, memory },
            (None, None) => {
                Self::Crash { signal, accessed: (vector == PAGE_FAULT).then_some(accessed) }
            }
        }
    }

    pub fn cause(self, executor: &Executor, failed: FailedStep) -> Cause {
        let at = executor.scene.geometry();
        let kind = match self {
            _ if failed.was_interrupted => "interrupt-window",
            Self::Broke { requirement: Requirement { rule, .. }, .. }
            | Self::Wrote { rule, .. } => rule.kind(),
            Self::Crash { .. } => "crash",
            Self::SystemCall(_) => "system-call",
            Self::Hang => "hang",
            Self::Gap => "missing-frame",
            Self::NoFrame | Self::CallsOut(_) => "not-run",
        };
        let values = match self {
            Self::Broke { requirement, .. } if !failed.was_interrupted => {
                at.register_behind(requirement).map(|register| match register {
                    Place::Xmm(_) => "floating-point registers of ",
                    _ => "integer registers of ",
                })
            }
            _ => None,
        };
        // The single-value frames are built alike, so they tend to break the other rules together.
        let frames = match at.frame {
            Frame::Ret(_) | Frame::Ctoi(_) if values.is_none() => match at.frame.exit() {
                Exit::Interpreter => "the single-value stg_ctoi frames",
                _ => "the single-value stg_ret frames",
            },
            frame => frame.name(),
        };
        Cause { kind, values: values.unwrap_or_default(), frames }
    }
}

/// Failures with equal causes are one finding. In words it is "`kind` in `values` `frames`".
#[derive(Hash)]
pub(super) struct Cause {
    pub kind: &'static str,
    /// The bank of the register whose value went wrong, or nothing.
    pub values: &'static str,
    pub frames: &'static str,
}

/// Judges `failed` without making text. A worker describes only the first failure of each class,
/// so the class tells apart all that is cheap to: the cause, the frame, and the wrong register, the
/// role of the wrong stack word or the instruction that died.
pub(super) fn bare_verdict(executor: &Executor, failed: FailedStep) -> BareVerdict {
    let diagnosis = Diagnosis::of(executor, failed);
    if let Diagnosis::NoFrame | Diagnosis::CallsOut(_) = diagnosis {
        return BareVerdict::NotRun;
    }
    let at = executor.scene.geometry();
    let site = match (diagnosis, failed.ending) {
        (Diagnosis::Gap, _) => Site::Routine(at.routine.index()),
        (Diagnosis::Broke { requirement, .. }, _) => match requirement.place {
            Place::Gpr(Gpr(number)) => Site::Gpr(number),
            Place::Xmm(number) => Site::Xmm(number),
            Place::Cell(cell) => Site::Cell(cell as usize),
            Place::Stack(word) => match at.role(word) {
                Some(Role::Register(bit)) => Site::RegisterWord(bit),
                role => Site::OtherWord(role.as_ref().map(discriminant)),
            },
            place => Site::OtherPlace(discriminant(&place)),
        },
        (_, Some(Ending::Fault { at, .. } | Ending::SystemCall { at, .. })) => {
            let code = executor.mapped.code.addresses();
            Site::Instruction(code.contains(&at).then(|| at - code.start))
        }
        _ => Site::Instruction(None),
    };
    let death = match failed.ending {
        None | Some(Ending::Exit(_)) => None,
        Some(Ending::Hang { .. }) => Some(Death::Hang),
        Some(Ending::Fault { .. } | Ending::SystemCall { .. }) => Some(Death::Signal),
    };
    let class = FxBuildHasher.hash_one((diagnosis.cause(executor, failed), at.frame.index(), site));
    BareVerdict::Fails { class: class as u32, death }
}

/// Where a failure shows.
#[derive(Hash)]
enum Site {
    Routine(usize),
    Gpr(u8),
    Xmm(u8),
    Cell(usize),
    /// The stack word for the register with this bit.
    RegisterWord(usize),
    OtherWord(Option<Discriminant<Role>>),
    OtherPlace(Discriminant<Place>),
    /// Its offset in the code, if it is known.
    Instruction(Option<u64>),
}
