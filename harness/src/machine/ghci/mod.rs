//! GHCi's frames, at machine level.
//!
//! [`Frames`] is the subject: our own trampolines, a runtime library, or a user's code.

mod blame;
mod builtin;
mod describe;
mod diagnosis;
mod executor;
pub mod explain;
mod features;
mod frames;
mod inventory;
mod memory;
mod parts;
mod picture;
mod plan;

use anyhow::{Context, Result};
pub use callcheck_model::ghci::Case as FrameCase;

use crate::program::ghc::compiler::Ghc;
use crate::subject::{Case, Selection};
pub use builtin::builtin_names;
pub use frames::Frames;

impl Case for FrameCase {
    const CONVENTION: &'static str = "ghci-frames";
    const IS_MACHINE_LEVEL: bool = true;

    fn validate(&self) -> Result<()> {
        Ok(FrameCase::validate(self)?)
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        Box::new(FrameCase::smaller(self))
    }
}

impl Frames {
    /// The frames that `selection` stands for; none if it is for another convention.
    #[cfg_attr(feature = "internals", visibility::make(pub))]
    pub(crate) fn selected(selection: &Selection) -> Result<Vec<Self>> {
        match selection {
            Selection::Default => builtin::correct(),
            Selection::Builtin(name) => Ok(Vec::from_iter(builtin::named(name)?)),
            Selection::Object(path) => Ok(vec![Self::from_object(path)?]),
            Selection::Lisp(_) | Selection::Code => Ok(Vec::new()),
            Selection::Ghc(program) => {
                let ghc = Ghc::probe(program)?;
                let load = |(file, path): (String, std::path::PathBuf)| {
                    let frames = Self::from_object(&path).with_context(|| ghc.name())?;
                    Ok(frames.known_as(format!("{}/{file}", ghc.name()), selection.clone()))
                };
                ghc.runtime_libraries()?.into_iter().map(load).collect()
            }
        }
    }
}
