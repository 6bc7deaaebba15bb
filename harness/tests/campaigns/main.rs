//! The life of a finding, through each driver and through the corpus.

#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod drivers;
mod marks;
mod reports;
