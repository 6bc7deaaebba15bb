//! Tells which failures are one bug.

use callcheck_model::haskell::{Features, Program};

use crate::verdict::Failure;

/// The failures that one job has seen.
#[derive(Default)]
pub struct Causes {
    seen: Vec<(String, Features)>,
}

impl Causes {
    /// The cause of a failure, and its label if the bug has been traced.
    pub fn name(&mut self, program: &Program, symptom: &str) -> (String, Option<String>) {
        let features = Features::of(program);
        self.seen.push((symptom.to_owned(), features.clone()));
        let explains = |(other, fewer): &&(String, Features)| other == symptom && features.includes(fewer);
        let fewest = self.seen.iter().filter(explains).map(|(_, it)| it).min_by_key(|it| it.count());
        (format!("{symptom}: {}", fewest.unwrap_or(&features)), None)
    }
}

/// Whether a program has all that a known failure needs.
pub fn repeats(known: &[(Program, Failure)]) -> impl Fn(&Program) -> bool {
    let needs: Vec<_> = known.iter().map(|(program, _)| Features::of(program)).collect();
    move |program| {
        let features = Features::of(program);
        needs.iter().any(|needed| features.includes(needed))
    }
}
