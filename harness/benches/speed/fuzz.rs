//! The libFuzzer targets, built on stable with no sanitiser.

use std::process::Command;
use std::sync::LazyLock;

use crate::common::subjects::unlike_ghc_with;
use crate::common::{Folder, repository};
use crate::measure::{Figures, Usage};

pub const MISSING: &str = "`cargo fuzz build -s none` failed; is cargo-fuzz installed?";
const MOST_RUNS: f64 = 2e6;
const SEEDS: usize = 5;

fn cargo_fuzz(arguments: &[&str]) -> Usage {
    Usage::of(Command::new("cargo").arg("fuzz").args(arguments).current_dir(repository()))
}

pub static IS_BUILT: LazyLock<bool> =
    LazyLock::new(|| cargo_fuzz(&["build", "-s", "none"]).succeeded);

/// Runs a target from an empty corpus, and gives how many inputs it tried.
pub fn run(folder: &Folder, target: &str, arguments: &[&str]) -> (Usage, f64) {
    let mut command =
        Command::new(repository().join("target/x86_64-unknown-linux-gnu/release").join(target));
    let usage =
        Usage::of(command.arg("-print_final_stats=1").args(arguments).current_dir(folder.join("")));
    let count =
        usage.output.lines().find_map(|line| line.strip_prefix("stat::number_of_executed_units:"));
    let count = count.expect(&usage.output).trim().parse().unwrap();
    (usage, count)
}

pub fn throughput(figures: &mut Figures) {
    if !*IS_BUILT {
        return figures.not_run(MISSING);
    }
    let rate = |target: &str| {
        let (usage, count) = run(&Folder::new(), target, &["-max_total_time=5", "-seed=1"]);
        assert!(usage.succeeded, "{}", usage.output);
        count / usage.cpu
    };
    let empty = rate("empty");
    for target in cargo_fuzz(&["list"]).output.lines().filter(|&target| target != "empty") {
        figures.add("/CPU-s", (target, rate(target)), ("an empty target", empty));
    }
}

/// Faults that need several things at once, of the kinds that features name and of others.
pub fn semantic_coverage(figures: &mut Figures) {
    if !*IS_BUILT {
        return figures.not_run(MISSING);
    }
    let is_nan = "ucomisd xmm5, xmm5; jnp 9f";
    for (what, guard) in [
        ("one register set", "cmp bx, 0xa53; jne 9f".to_owned()),
        ("a NaN in D5 over one spill", format!("{is_nan}; shr ebx, 24; cmp ebx, 43; jne 9f")),
        (
            "NaNs in D2, D3 and D5",
            format!("{is_nan}; ucomisd xmm2, xmm2; jnp 9f; ucomisd xmm3, xmm3; jnp 9f"),
        ),
    ] {
        let folder =
            Folder::with_subject(&unlike_ghc_with("RECEIVED", &format!("{guard}; inc r12; 9:")));
        let median = |extra: &[&str]| {
            let mut counts: [_; SEEDS] = std::array::from_fn(|seed| {
                let limits = [format!("-seed={}", seed + 1), format!("-runs={MOST_RUNS}")];
                run(
                    &folder,
                    "frame",
                    &[&[&limits[0], &limits[1], "--object=subject.o"], extra].concat(),
                )
                .1
            });
            counts.sort_by(f64::total_cmp);
            counts[SEEDS / 2]
        };
        figures.add(
            "inputs",
            (what, median(&[])),
            ("without", median(&["--no-semantic-coverage"])),
        );
    }
}
