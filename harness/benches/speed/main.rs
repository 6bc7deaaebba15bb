//! `cargo bench` prints each figure beside a baseline from the same run.
//! `cargo bench -- NAME...` runs only those groups.

mod commands;
#[path = "../../tests/common/mod.rs"]
mod common;
mod compilers;
mod drivers;
mod fuzz;
mod library;
mod measure;
mod status;

use measure::Figures;

type Group = fn(&mut Figures);

const GROUPS: [(&str, Group); 10] = [
    ("sweep", commands::sweep),
    ("commands", commands::others),
    ("library", library::ghci),
    ("cmucl", library::cmucl),
    ("compilers", compilers::all),
    ("unchanged", status::unchanged),
    ("planted", status::planted),
    ("fuzz", fuzz::throughput),
    ("coverage", fuzz::semantic_coverage),
    ("drivers", drivers::on_mutants),
];

fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let names = GROUPS.map(|(name, _)| name);
    assert!(wanted.iter().all(|it| names.contains(&it.as_str())), "the groups are {names:?}");
    for (name, group) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            let mut figures = Figures::default();
            group(&mut figures);
            println!("{name}\n{figures}\n");
        }
    }
}
