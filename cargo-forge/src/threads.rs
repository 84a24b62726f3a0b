//! Parallel work that must stay off rayon's pool, because it waits for long or the pool waits for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The result of `work` for each of `items`, in their order, with at most `most` of them under way at once.
///
/// The calling thread works too, so every item is done even where the system grants no further thread.
pub fn map<T: Sync, R: Send>(items: &[T], most: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|at| Some((at, work(items.get(at)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, take_turns).ok();
        let helpers: Vec<_> = (1..most.min(items.len())).filter_map(spawn).collect();
        let mut results = take_turns();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `waits` on a thread of its own while this one runs `works`; or afterwards, if the system grants no thread.
pub fn join<A: Send, B>(waits: impl Fn() -> A + Sync, works: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &waits);
        let worked = works();
        let finish = |helper: thread::ScopedJoinHandle<'_, A>| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        (helper.map_or_else(|_| waits(), finish), worked)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_done_in_order_however_few_threads_there_are() {
        for most in [0, 1, 3, 9] {
            assert_eq!(super::map(&[1, 2, 3, 4], most, |number| number * 2), [2, 4, 6, 8]);
        }
    }
}
