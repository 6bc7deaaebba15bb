//! The files that show a failure with GHC alone.

use callcheck_model::haskell::Program;
use callcheck_model::haskell::source::{Dialect, Project};

use super::toolchain::COMMON_OPTIONS;
use crate::verdict::ReproducerFile;

/// The name of the test in `all.T`, which the test suite also looks for with `.stdout` after it.
const TEST: &str = "callcheck";

/// The sources, a script that runs them, what it should print, and a stanza for GHC's test suite.
pub fn files(program: &Program, dialect: Dialect) -> Vec<ReproducerFile> {
    let Project { mut files, commands, load_reports } = Project::standalone(program, dialect);
    let commands_for = |ghc: &str| -> Vec<String> {
        let options = COMMON_OPTIONS.join(" ");
        commands
            .iter()
            .map(|arguments| format!("{ghc} {options} {}", arguments.join(" ")))
            .collect()
    };
    let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();

    let script = format!(
        "#!/bin/sh\n\
         # usage: sh run.sh [GHC]\n\
         # A GHC without the bug prints {TEST}.stdout.\n\
         set -e\n\
         ghc=$(command -v \"${{1:-ghc}}\")\n\
         case $ghc in /*) ;; *) ghc=$PWD/$ghc ;; esac\n\
         work=$(mktemp -d)\n\
         trap 'rm -rf \"$work\"' EXIT\n\
         cd \"$(dirname \"$0\")\"\n\
         cp {} \"$work\"\n\
         cd \"$work\"\n\
         export TMPDIR=\"$work\"\n\
         {}\n",
        names.join(" "),
        commands_for("\"$ghc\"").join("\n"),
    );
    let stanza = format!(
        "test('{TEST}',\n     [extra_files(['{}']), req_interp, unless(arch('{}'), skip)],\n     \
         run_command,\n     ['{}'])\n",
        names.join("', '"),
        dialect.target.name,
        commands_for("{compiler}").join(" && '\n      '"),
    );
    let words: String =
        program.expected(dialect.target).iter().map(|word| format!(" {word:x}")).collect();
    let output = format!("{}\nsaw{words}\n", load_reports.join("\n"));

    files.extend([
        ("run.sh".into(), script),
        ("all.T".into(), stanza),
        (format!("{TEST}.stdout"), output),
    ]);
    files.into_iter().map(|(name, text)| ReproducerFile { name, text }).collect()
}
