//! GHCi's frames, as a user checks them: objects in, findings out.

#[path = "../common/mod.rs"]
mod common;
mod explain;
mod isolation;
mod limits;
mod loader;
mod mutate;
mod rules;
mod symptoms;
