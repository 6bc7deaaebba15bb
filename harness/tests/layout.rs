//! Imports run one way: no cycle joins the files of a crate.
//!
//! A file imports another if one of its paths names that module, or an item in it. Re-exports are
//! not followed, so a child must not import from a `mod.rs` that imports the child. Tests do not
//! count.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// The segments of a path, such as `["super", "case", "Case"]`.
type Segments = Vec<String>;

/// The paths that one file mentions.
#[derive(Default)]
struct Mentions {
    /// The module being read, from the crate's root.
    module: Segments,
    /// Each path, after the module in which it stands.
    paths: Vec<(Segments, Segments)>,
}

impl Mentions {
    fn add(&mut self, path: Segments) {
        self.paths.push((self.module.clone(), path));
    }

    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(it) => self.add_use(&with(&it.ident), &it.tree),
            syn::UseTree::Name(it) => self.add(with(&it.ident)),
            syn::UseTree::Rename(it) => self.add(with(&it.ident)),
            syn::UseTree::Glob(_) => self.add(prefix.to_vec()),
            syn::UseTree::Group(it) => it.items.iter().for_each(|it| self.add_use(prefix, it)),
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if !item.attrs.contains(&syn::parse_quote!(#[cfg(test)])) {
            self.module.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// `pub(in crate::x)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// The arguments of a macro are not parsed, so any `a::b` in them is taken for a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut text = String::new();
        for token in tokens.clone() {
            match token {
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                TokenTree::Ident(name) if text.ends_with("::") => text += &name.to_string(),
                TokenTree::Ident(name) => text += &format!(" {name}"),
                TokenTree::Punct(mark) if mark.as_char() == ':' => text.push(':'),
                _ => text.push(' '),
            }
        }
        for path in text.split(' ').filter(|word| word.contains("::")) {
            self.add(path.split("::").map(String::from).collect());
        }
    }
}

/// For each file in `source`, a crate's `src` folder, the other files that it imports.
fn imports(source: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let mut files = BTreeMap::<Segments, String>::new();
    for entry in walkdir::WalkDir::new(source) {
        let file = entry.unwrap().path().strip_prefix(source).unwrap().display().to_string();
        let Some(stem) = file.strip_suffix(".rs") else { continue };
        let module = stem.split('/').filter(|name| !["mod", "lib"].contains(name));
        files.insert(module.map(String::from).collect(), file.clone());
    }
    files.retain(|module, _| module.iter().all(|name| name != "tests"));
    let file_named = |(mut module, path): (Segments, Segments)| {
        for segment in path {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ => module.push(segment),
            }
        }
        // A path into another crate leads back to the file in which it stands.
        (0..=module.len()).rev().find_map(|length| files.get(&module[..length]).cloned())
    };
    let imported_by = |(module, file): (&Segments, &String)| {
        let mut mentions = Mentions { module: module.clone(), ..Mentions::default() };
        let text = fs::read_to_string(source.join(file)).unwrap();
        mentions.visit_file(&syn::parse_file(&text).unwrap());
        let named = mentions.paths.into_iter().filter_map(file_named);
        (file.clone(), named.filter(|other| other != file).collect())
    };
    files.iter().map(imported_by).collect()
}

/// The shortest cycle through each import that lies on one.
fn cycles(source: &Path) -> BTreeSet<String> {
    let (imports, mut cycles) = (imports(source), BTreeSet::new());
    for (file, first) in imports.iter().flat_map(|(it, all)| all.iter().map(move |to| (it, to))) {
        let (mut routes, mut seen) = (VecDeque::from([vec![first]]), BTreeSet::new());
        while let Some(mut route) = routes.pop_front() {
            let last = route[route.len() - 1];
            if last == file {
                let least = (0..route.len()).min_by_key(|&at| route[at]).unwrap();
                route.rotate_left(least);
                route.push(route[0]);
                cycles.insert(Vec::from_iter(route.into_iter().cloned()).join(" -> "));
                break;
            }
            let onwards = imports[last].iter().filter(|&next| seen.insert(next));
            routes.extend(onwards.map(|next| [&route[..], &[next]].concat()));
        }
    }
    cycles
}

#[test]
fn no_cycle_joins_the_files_of_a_crate() {
    let mut found = String::new();
    for name in ["model", "native", "harness"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
        found.extend(cycles(&source).iter().map(|cycle| format!("\n{name}: {cycle}")));
    }
    assert!(found.is_empty(), "these files import each other:{found}");
}

#[test]
fn a_planted_cycle_is_found() {
    for (child, expected) in [
        ("use super::Item;", Some("a/b.rs -> a/mod.rs -> a/b.rs")),
        ("use crate::{c::{self}};", Some("a/b.rs -> c.rs -> a/mod.rs -> a/b.rs")),
        ("fn f() -> Vec<super::Item> {}", Some("a/b.rs -> a/mod.rs -> a/b.rs")),
        ("fn f() { dbg!(1, [crate::a::ITEM]); }", Some("a/b.rs -> a/mod.rs -> a/b.rs")),
        ("pub(in crate::a) fn f() { std::mem::drop(1) }", None),
        ("#[cfg(test)] mod tests { use crate::a::Item; }", None),
    ] {
        let source = tempfile::tempdir().unwrap();
        fs::create_dir(source.path().join("a")).unwrap();
        for (file, text) in [
            ("lib.rs", "mod a; mod c;"),
            ("a/mod.rs", "mod b; pub use b::f;"),
            ("a/b.rs", child),
            ("c.rs", "use crate::a::f;"),
        ] {
            fs::write(source.path().join(file), text).unwrap();
        }
        assert_eq!(cycles(source.path()), expected.into_iter().map(String::from).collect());
    }
}
