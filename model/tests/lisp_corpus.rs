//! The forms that show real bugs must stay inside what the model vouches for.

use callcheck_model::lisp::Form;

#[test]
fn every_archived_form_has_a_specified_outcome() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/lisp-form"));
    let paths = folder.unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|it| it.extension().is_some_and(|it| it == "toml")).collect();
    assert!(!files.is_empty());
    for path in files {
        let file: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        let form: Form = file["case"]["form"].as_str().unwrap().parse().unwrap();
        assert_eq!(form.why_unspecified(), None, "{}", path.display());
    }
}
