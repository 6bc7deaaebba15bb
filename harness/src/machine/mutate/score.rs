//! The outcome of `callcheck mutate`.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use callcheck_native::disassembly::Disassembler;
use callcheck_native::mutation::Mutant;
use callcheck_native::symbolic::Reason;
use serde::Serialize;

use crate::report::{Status, find_or_add, grouped, table};

/// How many instructions of a survivor's listing come after it.
const CONTEXT: usize = 3;

/// What became of a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It took an exit, and the oracle saw what was wrong.
    Killed,
    /// It faulted, hung or made a system call.
    Crashed,
    /// It passed, and is proved to be correct.
    Equivalent(Reason),
    /// It passed, for no known reason.
    Survived,
}

/// Mutants by fate.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[allow(missing_docs, reason = "see `Fate`")]
pub struct Counts {
    pub mutants: u64,
    pub killed: u64,
    pub crashed: u64,
    pub equivalent: u64,
    pub survived: u64,
}

/// One mutant, as text.
#[derive(Debug, Serialize)]
pub struct MutantRecord {
    /// The symbol and offset.
    pub at: String,
    /// The kind of change.
    pub operator: String,
    /// The instructions that were there.
    pub original: String,
    /// Those that replaced them.
    pub mutant: String,
    /// Why it is equivalent, if it is.
    pub reason: Option<String>,
    /// The instructions after it.
    pub followed_by: Vec<String>,
    #[serde(skip)]
    fate: Fate,
}

/// The score of one frame or sequence.
#[derive(Debug, Default, Serialize)]
pub struct PartScore {
    /// The subject.
    pub subject: String,
    /// The frame or sequence.
    pub part: String,
    /// Its counts.
    #[serde(flatten)]
    pub counts: Counts,
    /// The mutants that passed, with a reason or without.
    pub passed: Vec<MutantRecord>,
}

/// The whole outcome. Its `Display` is the report for people.
#[derive(Debug, Default, Serialize)]
pub struct Score {
    /// The sums over all parts.
    #[serde(flatten)]
    pub counts: Counts,
    /// The counts for each kind of change.
    pub operators: BTreeMap<String, Counts>,
    /// The counts for each part.
    pub parts: Vec<PartScore>,
    /// What was left out, and why.
    pub not_run: Vec<String>,
}

impl Counts {
    fn add(&mut self, fate: Fate) {
        self.mutants += 1;
        *match fate {
            Fate::Killed => &mut self.killed,
            Fate::Crashed => &mut self.crashed,
            Fate::Equivalent(_) => &mut self.equivalent,
            Fate::Survived => &mut self.survived,
        } += 1;
    }

    fn row(&self, name: String) -> Vec<String> {
        let counts = [self.mutants, self.killed, self.crashed, self.equivalent, self.survived];
        [name].into_iter().chain(counts.map(|count| grouped(count).to_string())).collect()
    }
}

impl MutantRecord {
    /// `code` is the original.
    pub(super) fn new(code: Disassembler, mutant: &Mutant, fate: Fate) -> Self {
        let onwards =
            std::iter::successors(code.decode(mutant.address), |it| code.decode(it.next_ip()));
        let original =
            onwards.clone().take_while(|it| it.ip() < mutant.end()).map(|it| code.text(&it));
        let changed = mutant.instructions(code.mode.bits()).into_iter().map(|it| code.text(&it));
        let following = onwards.skip_while(|it| it.ip() < mutant.end()).take(CONTEXT);
        Self {
            at: code.locate(mutant.address),
            operator: format!("{:?}", mutant.operator).to_lowercase(),
            original: Vec::from_iter(original).join("; "),
            mutant: Vec::from_iter(changed.filter(|text| text != "nop")).join("; "),
            reason: if let Fate::Equivalent(reason) = fate {
                Some(reason.to_string())
            } else {
                None
            },
            followed_by: following.map(|it| code.text(&it)).collect(),
            fate,
        }
    }
}

impl Score {
    pub(super) fn add(&mut self, subject: &str, part: &str, record: MutantRecord) {
        let new =
            || PartScore { subject: subject.into(), part: part.into(), ..PartScore::default() };
        let row = find_or_add(&mut self.parts, |it| it.subject == subject && it.part == part, new);
        let operator = self.operators.entry(record.operator.clone()).or_default();
        [&mut self.counts, &mut row.counts, operator]
            .into_iter()
            .for_each(|it| it.add(record.fate));
        if matches!(record.fate, Fate::Equivalent(_) | Fate::Survived) {
            row.passed.push(record);
        }
    }

    /// A survivor is a finding against callcheck itself.
    pub fn status(&self, require_all: bool) -> Status {
        if self.counts.survived > 0 {
            Status::Found
        } else if self.counts.mutants == 0 || require_all && !self.not_run.is_empty() {
            Status::Unchecked
        } else {
            Status::Agreed
        }
    }
}

impl Display for Score {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let heading = |name: &str| {
            [name, "mutants", "killed", "crashed", "equivalent", "survived"]
                .map(String::from)
                .into()
        };
        let mut rows: Vec<Vec<_>> = Vec::new();
        for parts in self.parts.chunk_by(|one, next| one.subject == next.subject) {
            rows.push(heading(&parts[0].subject));
            rows.extend(parts.iter().map(|it| it.counts.row(format!("  {}", it.part))));
        }
        rows.extend([heading(""), self.counts.row("total".into())]);
        writeln!(f, "{}", table(rows))?;

        let passed =
            self.parts.iter().flat_map(|part| part.passed.iter().map(move |it| (part, it)));
        let mut reasons = BTreeMap::<_, u64>::new();
        for reason in passed.clone().filter_map(|(_, it)| it.reason.as_ref()) {
            *reasons.entry(reason).or_default() += 1;
        }
        for (reason, count) in reasons {
            writeln!(f, "equivalent, as it {reason}: {}", grouped(count))?;
        }
        self.not_run.iter().try_for_each(|gap| writeln!(f, "not run: {gap}"))?;
        for (part, it) in passed.filter(|(_, it)| it.reason.is_none()) {
            writeln!(
                f,
                "\nSurvivor in {} of {}, at {} ({})",
                part.part, part.subject, it.at, it.operator
            )?;
            writeln!(f, "- {}\n+ {}", it.original, it.mutant)?;
            it.followed_by.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}
