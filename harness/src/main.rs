//! The `callcheck` command.

use std::process::ExitCode;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[global_allocator]
static ALLOCATOR: callcheck_native::host::allocator::ExitWhenFull =
    callcheck_native::host::allocator::ExitWhenFull;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn main() -> ExitCode {
    callcheck::main()
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn main() -> ExitCode {
    use std::env::consts::{ARCH, OS};
    eprintln!("callcheck: this host is {ARCH} {OS}, and subjects run only on x86_64 Linux");
    ExitCode::from(2)
}
