//! Finds the items that make a whole fail, where each try is costly.

use crate::error::Result;
use std::collections::VecDeque;
use std::ops::Range;

const MOST_SPLITS: usize = 40;

/// Ranges of `0..count` without which nothing fails, as narrow as the tries allow. There are none if no item is to blame.
pub fn bisect(count: usize, mut fails: impl FnMut(Range<usize>) -> Result<bool>) -> Result<Vec<Range<usize>>> {
    if fails(0..0)? || !fails(0..count)? {
        return Ok(Vec::new());
    }
    let mut failing: VecDeque<Range<usize>> = std::iter::once(0..count).collect();
    for _ in 0..MOST_SPLITS {
        let Some(range) = failing.iter().position(|range| range.len() > 1).and_then(|at| failing.remove(at)) else {
            break;
        };
        let middle = range.start.midpoint(range.end);
        for half in [range.start..middle, middle..range.end] {
            failing.extend(fails(half.clone())?.then_some(half));
        }
    }
    Ok(failing.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn culprits(count: usize, is_bad: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut found =
            Vec::from_iter(bisect(count, |mut range| Ok(range.any(&is_bad))).unwrap().into_iter().flatten());
        found.sort_unstable();
        found
    }

    #[test]
    fn a_few_culprits_are_found_exactly() {
        assert_eq!(culprits(1000, |item| [0, 613, 999].contains(&item)), [0, 613, 999]);
    }

    #[test]
    fn many_culprits_are_all_covered() {
        let found = culprits(1000, |item| item % 50 == 0);
        assert!((0..1000).step_by(50).all(|item| found.contains(&item)) && found.len() < 500, "{found:?}");
    }

    #[test]
    fn a_failure_that_needs_no_item_has_no_culprit() {
        assert!(bisect(10, |_| Ok(true)).unwrap().is_empty());
    }
}
