//! Finds the long runs in a text, which a test spells as repeats.

/// A shorter run is easier to read written out.
const SHORTEST_RUN: usize = 24;
const LONGEST_UNIT: usize = 48;

/// `items` as stretches, each with the number of times that it is repeated.
pub fn runs<T: PartialEq>(items: &[T]) -> Vec<(&[T], usize)> {
    let (mut found, mut plain_from, mut at) = (Vec::new(), 0, 0);
    while at < items.len() {
        let rest = &items[at..];
        let repeats = |unit: usize| (unit, rest.chunks_exact(unit).take_while(|chunk| **chunk == rest[..unit]).count());
        let long = (1..=LONGEST_UNIT.min(rest.len()))
            .map(repeats)
            .filter(|(unit, count)| *count > 2 && unit * count >= SHORTEST_RUN);
        let Some((unit, count)) = long.rev().max_by_key(|(unit, count)| unit * count) else {
            at += 1;
            continue;
        };
        found.extend((plain_from < at).then(|| (&items[plain_from..at], 1)));
        found.push((&rest[..unit], count));
        at += unit * count;
        plain_from = at;
    }
    found.extend((plain_from < at).then(|| (&items[plain_from..], 1)));
    found
}
