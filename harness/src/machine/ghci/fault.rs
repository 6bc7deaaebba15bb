//! What went wrong in a step, as data, and which faults count as one.

use callcheck_model::ghci::{Exit, Frame, Gpr, Place, Requirement, Rule};
use callcheck_native::host::cpu::Ending;

use super::executor::{Executor, Stop};
use crate::machine::{Death, Outcome};

const PAGE_FAULT: u8 = 14;
const PROTECTION_FAULT: u8 = 13;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// The subject has no frame for the step.
    NoFrame,
    /// It called this symbol, which it does not define. That may well be right.
    CallsOut(u64),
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

impl Fault {
    /// Reads the machine that `stop` has left.
    pub fn of(executor: &Executor, stop: Stop) -> Self {
        let Some(ending) = stop.ending else { return Self::NoFrame };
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
        let (image, memory) = (&executor.image, &executor.memory);
        let (gprs, environment) = (&executor.cpu.registers().gprs, executor.scene.environment());
        let rsp = gprs[Gpr::C_STACK.index()];
        let has_return_address = rsp < environment.rsp
            && memory.read(rsp).is_some_and(|word| image.code.addresses().contains(&word));
        let went_to = match vector {
            PAGE_FAULT if at == accessed => Some(at),
            // A jump to an address that is not canonical faults before it is taken.
            PROTECTION_FAULT => executor.code().jump_target(at, gprs, |it| memory.read(it)),
            _ => None,
        };
        match (went_to, memory.guarding(accessed)) {
            (Some(target), _)
                if has_return_address && image.undefined_addresses().contains(&target) =>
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

    pub fn outcome(self, executor: &Executor, stop: Stop) -> Outcome {
        let death = match stop.ending {
            _ if matches!(self, Self::NoFrame | Self::CallsOut(_)) => return Outcome::NotRun,
            Some(Ending::Hang { .. }) => Some(Death::Hang),
            Some(Ending::Exit(_)) => None,
            _ => Some(Death::Signal),
        };
        let cause = self.cause(executor, stop);
        let mut class = 0u32;
        for byte in [cause.kind, cause.frames, cause.values].into_iter().flat_map(str::bytes) {
            class = class.wrapping_mul(31).wrapping_add(byte.into());
        }
        Outcome::Fails { class, death }
    }

    pub fn cause(self, executor: &Executor, stop: Stop) -> Cause {
        let at = executor.scene.geometry();
        let kind = match self {
            _ if stop.was_interrupted => "interrupt-window",
            Self::Broke { requirement: Requirement { rule, .. }, .. }
            | Self::Wrote { rule, .. } => rule.kind(),
            Self::Crash { .. } => "crash",
            Self::SystemCall(_) => "system-call",
            Self::Hang => "hang",
            Self::NoFrame | Self::CallsOut(_) => "not-run",
        };
        let values = match self {
            Self::Broke { requirement, .. } if !stop.was_interrupted => {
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

/// Faults with equal causes are one finding.
pub(super) struct Cause {
    pub kind: &'static str,
    pub values: &'static str,
    pub frames: &'static str,
}
