//! Whether a hunt's status can be trusted: green on unchanged compilers, and red on planted
//! regressions. Both use the marks in `corpus/`, and fresh seeds.

use crate::common::Folder;
use crate::common::planted::{PLANTS, option_for};
use crate::compilers::runtime;
use crate::measure::{Figures, Usage};

const SEEDS_FOR_A_PLANT: u32 = 5;

/// How many hunts a compiler gets, and the seconds of each.
fn schedule(runtime: &str) -> (u32, u32) {
    if option_for(runtime) == "--ghc" { (5, 60) } else { (10, 20) }
}

/// A red hunt is printed, since its finding may be a new bug.
pub fn unchanged(figures: &mut Figures) {
    for name in ["cmucl", "sbcl-bookworm", "sbcl-sid", "ghc-trixie", "ghc-sid"] {
        let Some(program) = runtime(name) else {
            return figures.not_run("CALLCHECK_RUNTIMES is not set");
        };
        let ((hunts, seconds), mut green) = (schedule(name), 0.0);
        let seconds = format!("--seconds={seconds}");
        for _ in 0..hunts {
            let arguments =
                ["hunt", "--corpus=known", option_for(name), &program, &seconds, "--json"];
            let hunt = Usage::of(&mut Folder::with_known_bugs().command(&arguments));
            green += f64::from(hunt.succeeded);
            if !hunt.succeeded {
                println!("{}", hunt.output);
            }
        }
        figures.add("hunts", (&format!("green on {name}"), green), ("run", hunts.into()));
    }
}

pub fn planted(figures: &mut Figures) {
    for plant in PLANTS {
        let Some(program) = runtime(plant.runtime) else {
            return figures.not_run("CALLCHECK_RUNTIMES is not set");
        };
        let hunt =
            |_: &u32| plant.hunt(&program, fastrand::u64(..), schedule(plant.runtime).1).is_some();
        let red = (0..SEEDS_FOR_A_PLANT).filter(hunt).count();
        let behind = plant.hides_behind.map(|bug| format!(", behind {bug}")).unwrap_or_default();
        let what = format!("red on {}: {}{behind}", plant.runtime, plant.name);
        figures.add("hunts", (&what, red as f64), ("run", SEEDS_FOR_A_PLANT.into()));
    }
}
