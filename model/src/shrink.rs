//! Ways to simplify a list, for every kind of case.

/// `items` with one run left out: each half, then each quarter, and so on down to each item.
pub fn without_runs<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let lengths = std::iter::successors(Some(items.len().div_ceil(2)), |&length| {
        (length > 1).then(|| length.div_ceil(2))
    });
    lengths.filter(|&length| length > 0).flat_map(move |length| {
        (0..items.len())
            .step_by(length)
            .map(move |at| [&items[..at], &items[items.len().min(at + length)..]].concat())
    })
}

/// `items` with one of them replaced by each thing that `smaller` offers for it.
pub fn with_one_smaller<'a, T: Clone, I: Iterator<Item = T> + 'a>(
    items: &'a [T],
    smaller: impl Fn(&'a T) -> I + 'a,
) -> impl Iterator<Item = Vec<T>> + 'a {
    items.iter().enumerate().flat_map(move |(at, item)| {
        smaller(item).map(move |replacement| {
            let mut changed = items.to_vec();
            changed[at] = replacement;
            changed
        })
    })
}

/// Numbers below `number`: zero, then ever closer to it, as a binary search would try them.
pub fn lower(number: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(number), |gap| Some(gap / 2))
        .take_while(|&gap| gap > 0)
        .map(move |gap| number - gap)
}
