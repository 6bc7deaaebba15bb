//! Edits of a datum that know nothing of what it means.

use crate::lisp::datum::Datum;

/// The index taken in each list on the way to a part.
pub(super) type Path = Vec<usize>;

/// Every part but the whole, each before those inside it.
pub(super) fn places(whole: &Datum) -> impl Iterator<Item = (Path, &Datum)> {
    let mut pending = vec![(Path::new(), whole)];
    let all = std::iter::from_fn(move || {
        let (path, part) = pending.pop()?;
        let items = part.list().unwrap_or_default().iter().enumerate().rev();
        pending.extend(items.map(|(index, item)| ([&path[..], &[index]].concat(), item)));
        Some((path, part))
    });
    all.skip(1)
}

pub(super) fn part_at<'a>(whole: &'a Datum, path: &[usize]) -> Option<&'a Datum> {
    path.iter().try_fold(whole, |part, &index| part.list()?.get(index))
}

/// Splices `new` in place of the part at `path`.
pub(super) fn replace(whole: &Datum, path: &[usize], new: &[Datum]) -> Datum {
    let old = part_at(whole, path);
    rebuild(whole, &|part| old.is_some_and(|old| std::ptr::eq(old, part)).then(|| new.to_vec()))
}

/// Splices `new` in place of each `old`.
pub(super) fn substitute(whole: &Datum, old: &Datum, new: &[Datum]) -> Datum {
    rebuild(whole, &|part| (part == old).then(|| new.to_vec()))
}

/// A copy in which each outermost part for which `change` has an answer is replaced by that.
pub(super) fn rebuild(whole: &Datum, change: &impl Fn(&Datum) -> Option<Vec<Datum>>) -> Datum {
    let Datum::List(items) = whole else { return whole.clone() };
    let mut rebuilt = Vec::with_capacity(items.len());
    for item in items {
        match change(item) {
            Some(new) => rebuilt.extend(new),
            None => rebuilt.push(rebuild(item, change)),
        }
    }
    Datum::List(rebuilt)
}
