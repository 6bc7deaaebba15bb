//! Finds out whether the kernel lets code run in compatibility mode.

use std::io;
use std::sync::OnceLock;

use super::run::Cpu;
use super::state::{Ending, Entry, FloatControl, Mode};
use crate::host::worker::{Reply, Worker};

impl Mode {
    /// Whether code can run in this mode here. An error means that no worker could be started to try it.
    pub fn is_available(self) -> io::Result<bool> {
        static COMPATIBILITY: OnceLock<bool> = OnceLock::new();
        match (self, COMPATIBILITY.get()) {
            (Self::Long, _) => Ok(true),
            (Self::Compatibility, Some(&known)) => Ok(known),
            (Self::Compatibility, None) => probe(self).map(|it| *COMPATIBILITY.get_or_init(|| it)),
        }
    }
}

/// Enters `mode` and leaves it again. A sandbox that emulates the kernel may kill the worker for that.
fn probe(mode: Mode) -> io::Result<bool> {
    let mut cpu = Cpu::new()?;
    let entry = Entry {
        address: cpu.exit_address(mode, 1),
        mode,
        gprs: &[0; 16],
        xmms: &[[0; 2]; 16],
        float_control: FloatControl::DEFAULT,
    };
    let mut worker = Worker::spawn(|_, _| vec![(cpu.run(&entry) == Ending::Exit(1)).into()])?;
    Ok(matches!(worker.ask(&[]), Reply::Answer(came_back) if came_back == [1]))
}
