//! What each command does with a campaign, for every convention that its subjects belong to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::archive::CaseFiles;
use crate::conventions::{self, Convention, Visitor};
use crate::engine::{Campaign, Options};
use crate::machine::mutate::Score;
use crate::program::{ghc, lisp};
use crate::subject::{Selection, Subjects};

const LARGEST_ARTIFACT: u64 = 8 << 20;

fn subjects<C: Convention>(selections: &[Selection]) -> Result<Subjects<C>> {
    let each: Result<Vec<_>> = selections.iter().map(C::subjects).collect();
    Ok(each?.into_iter().flatten().collect())
}

pub fn sweep(campaign: &Campaign, selections: &[Selection]) -> Result<()> {
    struct Sweep<'a>(&'a Campaign, &'a [Selection]);
    impl Visitor for Sweep<'_> {
        fn visit<C: Convention>(&mut self) -> Result<()> {
            subjects::<C>(self.1)?
                .into_iter()
                .try_for_each(|subject| self.0.sweep(subject.as_ref()))
        }
    }
    conventions::machine_level(&mut Sweep(campaign, selections))
}

/// Subjects take turns, each with an equal share of `budget`.
pub fn hunt(campaign: &Campaign, selections: &[Selection], budget: Duration) -> Result<()> {
    type Turn<'a> = Box<dyn FnOnce(Duration) -> Result<()> + 'a>;
    struct Hunt<'a> {
        campaign: &'a Campaign,
        selections: Vec<Selection>,
        turns: Vec<Turn<'a>>,
    }
    impl Visitor for Hunt<'_> {
        fn visit<C: Convention>(&mut self) -> Result<()> {
            let campaign = self.campaign;
            for subject in subjects::<C>(&self.selections)? {
                self.turns.push(Box::new(move |share| campaign.hunt(subject.as_ref(), share)));
            }
            Ok(())
        }
    }
    let is_compiler = |it: &Selection| matches!(it, Selection::Ghc(_) | Selection::Lisp(_));
    let (compilers, machine_code) = selections.iter().cloned().partition(is_compiler);
    let mut hunt = Hunt { campaign, selections: machine_code, turns: Vec::new() };
    conventions::machine_level(&mut hunt)?;
    hunt.selections = compilers;
    conventions::program_level(&mut hunt)?;
    let share = budget / hunt.turns.len().max(1) as u32;
    hunt.turns.into_iter().try_for_each(|turn| turn(share))
}

pub fn check(campaign: &Campaign, selections: &[Selection], text: &str) -> Result<()> {
    selections.iter().try_for_each(|selection| match selection {
        Selection::Ghc(_) => check_on(campaign, selection, &ghc::cases_for_type(text)?),
        Selection::Lisp(_) => check_on(campaign, selection, &lisp::cases_for_form(text)?),
        _ => bail!("check needs --ghc or --lisp"),
    })
}

fn check_on<C: Convention>(campaign: &Campaign, selection: &Selection, cases: &[C]) -> Result<()> {
    C::subjects(selection)?.iter().try_for_each(|subject| campaign.check(subject.as_ref(), cases))
}

pub fn mutate(selections: &[Selection], options: &Options) -> Result<Score> {
    let mut score = Score::default();
    for selection in selections {
        conventions::mutate(selection, options, &mut score)?;
    }
    ensure!(score.counts.mutants > 0, "mutate needs trampolines, --object or --ghc");
    Ok(score)
}

pub fn replay(campaign: &Campaign, selections: &[Selection], paths: &[PathBuf]) -> Result<()> {
    conventions::all(&mut Archived::new(
        campaign,
        selections,
        CaseFiles::read(paths),
        Treatment::Replay,
    ))
}

pub fn expect(campaign: &Campaign, selections: &[Selection], paths: &[PathBuf]) -> Result<()> {
    struct Expect<'a>(&'a Campaign, &'a [Selection], [CaseFiles; 2]);
    impl Visitor for Expect<'_> {
        fn visit<C: Convention>(&mut self) -> Result<()> {
            let mut others = Vec::new();
            for files in &self.2 {
                let (cases, errors) = files.cases::<C>();
                self.0.report().add_errors(files.errors.iter().cloned().chain(errors));
                others.extend(cases);
            }
            subjects::<C>(self.1)?.iter().try_for_each(|it| self.0.expect(it.as_ref(), &others))
        }
    }
    conventions::all(&mut Expect(
        campaign,
        selections,
        [CaseFiles::read(paths), CaseFiles::of_known_bugs()],
    ))
}

pub fn minimise(campaign: &Campaign, selections: &[Selection], path: &Path) -> Result<()> {
    let about_path = || path.display().to_string();
    let metadata = path.metadata().with_context(about_path)?;
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    ensure!(
        metadata.len() <= LARGEST_ARTIFACT,
        "{} is too large for a case or an artifact",
        path.display()
    );
    let files = CaseFiles::read(&[path.to_owned()]);
    if files.errors.is_empty()
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    {
        conventions::all(&mut Archived::new(campaign, selections, files, Treatment::Minimise))?;
    } else {
        let bytes = std::fs::read(path).with_context(about_path)?;
        conventions::machine_level(&mut Artifact { campaign, selections, bytes })?;
    }
    let report = campaign.report();
    let is_explained =
        !report.findings.is_empty() || report.accounting.explained > 0 || !report.errors.is_empty();
    ensure!(is_explained, "nothing to minimise: {} does not fail on this subject", path.display());
    Ok(())
}

#[derive(Clone, Copy)]
enum Treatment {
    Replay,
    Minimise,
}

struct Archived<'a> {
    campaign: &'a Campaign,
    selections: &'a [Selection],
    files: CaseFiles,
    treatment: Treatment,
}

impl<'a> Archived<'a> {
    fn new(
        campaign: &'a Campaign,
        selections: &'a [Selection],
        files: CaseFiles,
        treatment: Treatment,
    ) -> Self {
        campaign.report().add_errors(files.errors.clone());
        Self { campaign, selections, files, treatment }
    }
}

impl Visitor for Archived<'_> {
    fn visit<C: Convention>(&mut self) -> Result<()> {
        let (stored, errors) = self.files.cases::<C>();
        self.campaign.report().add_errors(errors);
        if stored.is_empty() {
            return Ok(());
        }
        let subjects = subjects::<C>(self.selections)?;
        if subjects.is_empty() {
            let reason = "no subject for this convention was given (--object, --ghc or --lisp)";
            self.campaign.report().add_unrun(C::CONVENTION, reason, stored.len() as u64);
        }
        subjects.iter().try_for_each(|subject| match self.treatment {
            Treatment::Replay => self.campaign.replay(subject.as_ref(), &stored),
            Treatment::Minimise => {
                self.campaign.check(subject.as_ref(), &[stored[0].file.case.clone()])
            }
        })
    }
}

/// An artifact does not say which fuzz target wrote it, so it is decoded as each would.
struct Artifact<'a> {
    campaign: &'a Campaign,
    selections: &'a [Selection],
    bytes: Vec<u8>,
}

impl Visitor for Artifact<'_> {
    fn visit<C: Convention>(&mut self) -> Result<()> {
        let subjects = subjects::<C>(self.selections)?;
        subjects.iter().try_for_each(|subject| {
            self.campaign.check(subject.as_ref(), &subject.decode(&self.bytes))
        })
    }
}
