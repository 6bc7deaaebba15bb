//! The Haskell that all programs share.

use std::collections::HashSet;

pub const SUPPORT: &str = include_str!("Support.hs");
pub const SERVE: &str = include_str!("Serve.hs");

/// `Support` without the paragraphs that `modules` do not need, to keep a reproducer short.
///
/// A paragraph is kept if the modules, or a kept paragraph, mention the first name that it defines.
pub fn needed_by<'a>(modules: impl Iterator<Item = &'a str>) -> String {
    let paragraphs: Vec<_> = SUPPORT.trim_end().split("\n\n").collect();
    let mut mentioned: HashSet<_> = modules.flat_map(names).collect();
    let mut is_kept = vec![false; paragraphs.len()];
    is_kept[0] = true;
    let is_named = |paragraph, mentioned: &HashSet<_>| {
        let defined = names(paragraph).find(|name| !["data", "newtype", "type"].contains(name));
        defined.is_some_and(|name| mentioned.contains(name))
    };
    while let Some(next) =
        (0..paragraphs.len()).find(|&at| !is_kept[at] && is_named(paragraphs[at], &mentioned))
    {
        is_kept[next] = true;
        mentioned.extend(names(paragraphs[next]));
    }
    let kept =
        paragraphs.iter().zip(is_kept).filter_map(|(text, is_kept)| is_kept.then_some(*text));
    kept.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !line.starts_with("--"))
        .flat_map(|line| line.split(|it: char| !it.is_alphanumeric()))
        .filter(|name| !name.is_empty())
}
