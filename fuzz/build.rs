//! cargo-fuzz instruments every crate, and libFuzzer then clears and scans some 300,000 counters
//! for each input. None of them is in the subject, so the differential targets are linked to keep
//! them from libFuzzer, and give it the features of each case instead.

const DIFFERENTIAL: [&str; 4] = ["frame", "signature", "sequence", "cmucl"];

fn main() {
    let comparisons =
        ["cmp", "const_cmp"].map(|kind| [1, 2, 4, 8].map(|bytes| format!("trace_{kind}{bytes}")));
    let others =
        ["8bit_counters_init", "pcs_init", "trace_pc_indir", "trace_switch"].map(String::from);
    for hook in comparisons.as_flattened().iter().chain(&others) {
        let hook = format!("__sanitizer_cov_{hook}");
        for target in DIFFERENTIAL {
            println!(
                "cargo::rustc-link-arg-bin={target}=-Wl,--wrap={hook},--defsym=__wrap_{hook}=callcheck_ignore_coverage"
            );
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
