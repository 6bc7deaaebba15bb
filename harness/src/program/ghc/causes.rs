//! Tells which failures are one bug, and which programs would only find it again.
//!
//! A panic or a stack overflow is named by its message. Any other failure is named by the fewest
//! features with which a program has failed, since a minimal program has only those that its bug
//! needs. A bug that has been [traced](super::traced) has one name for all its minimal forms.

use std::sync::Mutex;

use callcheck_model::haskell::{Features, Program};

use super::judge::{Fault, GOES_WRONG};
use super::traced::{self, Traced};

/// Steering by fewer features than this would leave out too many programs.
const FEWEST_AVOIDED: usize = 2;

/// What all jobs have learned about one compiler's bugs.
pub struct Causes {
    version: Vec<u32>,
    confirmed: Mutex<Vec<Sighting>>,
}

/// A failure, as far as it bears on the cause.
#[derive(Clone)]
pub struct Sighting {
    symptom: String,
    features: Features,
}

/// The name of a bug, and what is known about it.
pub struct Cause {
    pub name: String,
    pub label: Option<String>,
}

impl Sighting {
    pub fn new(program: &Program, symptom: String) -> Self {
        Self { symptom, features: Features::of(program) }
    }

    pub fn of(program: &Program, fault: &Fault) -> Self {
        Self::new(program, fault.symptom())
    }

    fn explains(&self, other: &Self) -> bool {
        self.symptom == other.symptom && other.features.includes(&self.features)
    }
}

impl Causes {
    pub fn new(version: Vec<u32>) -> Self {
        Self { version, confirmed: Mutex::default() }
    }

    /// Remembers a failure that showed in a program run alone.
    pub fn confirm(&self, sighting: Sighting) {
        let mut confirmed = self.confirmed.lock().unwrap();
        if !confirmed.iter().any(|known| known.explains(&sighting)) {
            confirmed.retain(|known| !sighting.explains(known));
            confirmed.push(sighting);
        }
    }

    /// Learns from a known message that steering let through: it needs only what both programs have.
    pub fn widen(&self, sighting: &Sighting) {
        let mut confirmed = self.confirmed.lock().unwrap();
        let has_same_message =
            |it: &&mut Sighting| it.symptom == sighting.symptom && it.symptom != GOES_WRONG;
        for known in confirmed.iter_mut().filter(has_same_message) {
            let common = known.features.shared_with(&sighting.features);
            if common.count() >= FEWEST_AVOIDED {
                known.features = common;
            }
        }
    }

    /// The cause of a failure. `neighbours` are those of the programs that ran with it.
    pub fn of(&self, sighting: &Sighting, neighbours: &[Sighting]) -> Cause {
        let confirmed = self.confirmed.lock().unwrap();
        let simpler = confirmed.iter().chain(neighbours).filter(|it| it.explains(sighting));
        let simplest = simpler.min_by_key(|it| it.features.count()).unwrap_or(sighting);
        let name = match self.traced(simplest) {
            Some(bug) => return Cause { name: bug.name.to_owned(), label: Some(bug.label()) },
            None if simplest.symptom != GOES_WRONG => simplest.symptom.clone(),
            None => format!("{}: {}", simplest.symptom, simplest.features),
        };
        Cause { name, label: None }
    }

    /// Whether a program has all that some known bug needs.
    pub fn would_repeat(&self) -> impl Fn(&Program) -> bool + use<> {
        let confirmed = self.confirmed.lock().unwrap();
        let mut needs: Vec<_> = confirmed.iter().map(|it| it.features.clone()).collect();
        needs.extend(confirmed.iter().filter_map(|it| self.traced(it)).flat_map(Traced::forms));
        move |program| {
            let features = Features::of(program);
            needs.iter().any(|needed| features.includes(needed))
        }
    }

    fn traced(&self, sighting: &Sighting) -> Option<&'static Traced> {
        traced::find(&self.version, &sighting.symptom, &sighting.features)
    }
}
