//! Sorts the frames that a subject does not define into those that it may lack and those that it
//! may not.
//!
//! A *family* is the numbered frames `stg_ctoi_tN`, the single-value `stg_ret` frames, or the
//! single-value `stg_ctoi` frames. A subject may hold a few members of one, as a user's first
//! trampolines do. But a member is a *gap*, and a finding, if it is the only one that its family
//! lacks, or if the subject defines both a lower and a higher number.

use callcheck_model::ghci::{Frame, Repertoire, Routine, Version};

#[derive(Clone)]
pub(super) struct Inventory {
    /// The routines to make cases for: those that can be checked, and the gaps.
    pub repertoire: Repertoire,
    /// Every case that needs one of these fails.
    pub gaps: Vec<Routine>,
    /// The other routines that a file like this one has in GHC. They are reported as not run.
    pub missing: Vec<Routine>,
    /// The routines of a source file of GHC from which this object has none.
    pub elsewhere: Vec<Routine>,
    /// Routines that are defined and cannot be checked, with the reason.
    pub unchecked: Vec<(Routine, &'static str)>,
}

impl Inventory {
    /// A library should have every frame, and an object those of the source files that it draws on.
    pub fn new(
        defines: impl Fn(Routine) -> bool,
        is_library: bool,
        mut unchecked: Vec<(Routine, &'static str)>,
    ) -> Self {
        let version = if defines(Routine::GENERIC) { Version::Ghc10 } else { Version::Ghc9 };
        let is_of_version = |routine| Routine::all(version).any(|it| it == routine);
        let others = Routine::all(Version::Ghc9).filter(|&it| !is_of_version(it));
        unchecked.extend(others.map(|it| (it, "GHC 10 has stg_ctoi_t in its place")));
        unchecked.retain(|&(routine, _)| defines(routine));

        let (defined, absent): (Vec<_>, Vec<_>) =
            Routine::all(version).partition(|&it| defines(it));
        let is_gap = |&routine: &Routine| {
            let numbers = || defined.iter().filter_map(|it| it.number());
            let is_between = |own| numbers().any(|it| it < own) && numbers().any(|it| it > own);
            absent.iter().filter(|&&it| share_a_family(it, routine)).count() == 1
                || routine.number().is_some_and(is_between)
        };
        let (gaps, others): (Vec<_>, Vec<_>) = absent.iter().copied().partition(is_gap);
        let (missing, elsewhere) = others.into_iter().partition(|&routine| {
            is_library || defined.iter().any(|&it| source_file(it) == source_file(routine))
        });
        let repertoire = Repertoire::new(version, |routine| {
            gaps.contains(&routine)
                || defines(routine) && unchecked.iter().all(|&(other, _)| other != routine)
        });
        Self { repertoire, gaps, missing, elsewhere, unchecked }
    }
}

fn share_a_family(one: Routine, other: Routine) -> bool {
    match (one.frame(), other.frame()) {
        (Frame::Ret(_), Frame::Ret(_)) | (Frame::Ctoi(_), Frame::Ctoi(_)) => true,
        _ => one.number().is_some() && other.number().is_some(),
    }
}

/// Where GHC's runtime defines `routine`.
fn source_file(routine: Routine) -> &'static str {
    match routine.frame() {
        Frame::Ret(_) => "HeapStackCheck.cmm",
        _ => "StgMiscClosures.cmm",
    }
}
