//! Trees of calls in CMUCL's convention.
#![no_main]

callcheck_fuzz::differential_target!(callcheck::internals::Calls, callcheck_fuzz::calls());
