//! cmucl
