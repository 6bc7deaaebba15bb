//! ghci
