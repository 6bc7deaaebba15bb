//! The top-level definitions of a project, each written once however many programs need it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::dialect::Dialect;
use crate::haskell::program::Mode;
use crate::haskell::step::Side;

/// Stands for a definition's own name in its text.
const SELF: char = '@';

/// Definitions by the file that holds them.
#[derive(Default)]
pub struct Definitions {
    /// The mode of each unit. New definitions go to the last.
    modes: Vec<Mode>,
    names: HashMap<(File, String), String>,
    texts: BTreeMap<File, String>,
}

/// A generated module. A *unit* is up to three of them, one for each side, which import only each
/// other and are compiled in one mode.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Module {
    unit: usize,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum File {
    Haskell(Module),
    Cmm,
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.unit {
            0 => write!(f, "{:?}", self.side),
            unit => write!(f, "{:?}{unit}", self.side),
        }
    }
}

/// The position of the unit that has the module of this name.
pub fn unit_of(module: &str) -> Option<usize> {
    let number = Side::ALL.iter().find_map(|side| module.strip_prefix(&format!("{side:?}")))?;
    if number.is_empty() { Some(0) } else { number.parse().ok() }
}

impl Definitions {
    pub fn begin_unit(&mut self, mode: Mode) {
        self.modes.push(mode);
    }

    fn file(&self, side: Side) -> File {
        File::Haskell(Module { unit: self.modes.len() - 1, side })
    }

    /// Adds `text` to the module of `side`, and gives the name that took the place of each `@`.
    pub fn haskell(&mut self, side: Side, stem: &str, text: String) -> String {
        self.define(self.file(side), stem, text)
    }

    /// Adds `text` to the Cmm file, and gives the name that took the place of each `@`.
    pub fn cmm_function(&mut self, text: String) -> String {
        self.define(File::Cmm, "callcheck_", text)
    }

    /// A synonym that `side` can see. GHC checks a synonym once, and a spelled-out type each time.
    pub fn synonym(&mut self, side: Side, meaning: &str) -> String {
        let text = format!("type @ = {meaning}");
        let has_it = |&side: &Side| self.names.contains_key(&(self.file(side), text.clone()));
        let home = Side::ALL.into_iter().find(has_it).map_or(side, |earlier| earlier.min(side));
        self.haskell(home, "T", text)
    }

    fn define(&mut self, file: File, stem: &str, text: String) -> String {
        let number = self.names.len();
        let name = self.names.entry((file, text)).or_insert_with_key(|(_, text)| {
            let name = format!("{stem}{number}");
            self.texts.entry(file).or_default().extend(["\n", &text.replace(SELF, &name), "\n"]);
            name
        });
        name.clone()
    }

    /// The modules that have a definition.
    pub fn modules(&self) -> impl Iterator<Item = Module> {
        self.texts.keys().filter_map(|file| match file {
            File::Haskell(module) => Some(*module),
            File::Cmm => None,
        })
    }

    /// The name and text of each Haskell file.
    pub fn haskell_files(&self, dialect: Dialect) -> Vec<(String, String)> {
        let file = |module: Module| {
            let earlier = self.modules().filter(|it| it.unit == module.unit && *it < module);
            let text = format!(
                "{}module {module} where\n\
                 import GHC.Exts\nimport GHC.Int\nimport GHC.Word\nimport Support\n{}\n\
                 witness{module} :: () -> ()\nwitness{module} unit = opaque (opaque unit)\n{}",
                dialect.pragmas(module.side, self.modes[module.unit]),
                earlier.map(|it| format!("import {it}\n")).collect::<String>(),
                self.texts[&File::Haskell(module)]
            );
            (format!("{module}.hs"), text)
        };
        self.modules().map(file).collect()
    }

    /// The text of the Cmm file, if there is one.
    pub fn cmm(&self) -> Option<String> {
        self.texts.get(&File::Cmm).map(|text| text.trim_start().to_owned())
    }
}
