//! Builds the known bugs into the binary: each file in `corpus/` that labels a real compiler's failure.

use std::fs;
use std::path::Path;

fn main() -> std::io::Result<()> {
    let mut entries = Vec::new();
    for convention in fs::read_dir("corpus")? {
        for file in fs::read_dir(convention?.path())? {
            let path = file?.path();
            if path.is_file() && fs::read_to_string(&path)?.contains("\nlabel = ") {
                entries.push(format!("({path:?}, include_str!({:?})),\n", path.canonicalize()?));
            }
        }
    }
    entries.sort();
    println!("cargo::rerun-if-changed=corpus");
    let folder = std::env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("known_bugs.rs"), format!("&[{}]", entries.concat()))
}
