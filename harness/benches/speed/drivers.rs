//! Sweep, proptest and libFuzzer on the same mutants of the generic frames, at equal CPU time.

use callcheck::Options;
use callcheck::ghci::Frames;
use callcheck::internals::{Machine, Mutable};
use callcheck_native::mutation::mutants;

use crate::common::Folder;
use crate::fuzz;
use crate::library::{generic_frames, one_job};
use crate::measure::{Figures, Usage, seconds};

/// Every so many mutants are tried.
const STRIDE: usize = 11;

/// The generic frames as assembly that includes `code.bin`, then that file's contents: as it
/// stands, and with each mutant.
fn subjects() -> (String, Vec<u8>, Vec<Vec<u8>>) {
    let frames = generic_frames();
    let mut executor = frames.executor().unwrap();
    let parts = frames.parts(&mut executor).unwrap();
    let code = frames.code(&executor);
    let (start, original) = (code.code.addresses().start, code.code.bytes());
    let symbols =
        code.symbols.iter().map(|(at, name)| format!(".set {name}, code + {}\n", at - start));
    let instructions =
        parts.iter().flat_map(|part| &part.mutated).filter_map(|&it| code.decode(it));
    let mutated =
        instructions.flat_map(|it| mutants(code, &it, None)).step_by(STRIDE).map(|mutant| {
            let (from, to) = ((mutant.address - start) as usize, (mutant.end() - start) as usize);
            [&original[..from], &mutant.bytes, &original[to..]].concat()
        });
    (
        format!("code: .incbin \"code.bin\"\n{}", String::from_iter(symbols)),
        original.into(),
        mutated.collect(),
    )
}

pub fn on_mutants(figures: &mut Figures) {
    if !*fuzz::IS_BUILT {
        return figures.not_run(fuzz::MISSING);
    }
    let (folder, (source, original, mutated)) = (Folder::new(), subjects());
    let install = |code: &[u8]| {
        std::fs::write(folder.join("code.bin"), code).unwrap();
        folder.assemble("subject.o", &source);
    };
    let sweep = || Usage::once(&folder, &["sweep", "--object", "subject.o", "-j1"]);
    let proptest = |inputs: f64| {
        let options = Options { corpus: folder.join("callcheck-corpus"), ..one_job() };
        Frames::from_object(folder.join("subject.o")).unwrap().proptest(options, inputs as usize)
    };
    let libfuzzer = |runs: f64| {
        fuzz::run(
            &folder,
            "frame",
            &["--object=subject.o", "-seed=1", &format!("-runs={}", runs as u64)],
        )
        .0
    };

    // Each is given the number of cases that it gets through in the time of one sweep.
    install(&original);
    let budget = sweep().cpu;
    let inputs = 1e4 * budget / seconds(|| proptest(1e4).assert_clean());
    let runs = 2e5 * budget / libfuzzer(2e5).cpu;
    let mut caught = [0.0; 3];
    for code in &mutated {
        install(code);
        let passed =
            [sweep().succeeded, proptest(inputs).findings.is_empty(), libfuzzer(runs).succeeded];
        caught.iter_mut().zip(passed).for_each(|(count, passed)| *count += f64::from(!passed));
    }
    let baseline = format!("sweep, {:.0} ms, of {} mutants", 1e3 * budget, mutated.len());
    figures.add(
        "caught",
        (&format!("proptest, {inputs:.0} inputs"), caught[1]),
        (&baseline, caught[0]),
    );
    figures.add(
        "caught",
        (&format!("libFuzzer, {runs:.0} inputs"), caught[2]),
        (&baseline, caught[0]),
    );
}
