use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const MEMORY_LIMIT: usize = 256 << 20;
static IN_USE: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_CAPPED: Cell<bool> = const { Cell::new(false) });

/// Stops a thread that would pass the limit, before it can exhaust the machine.
struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: every request that returns has gone to the system's allocator unchanged.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let in_use = IN_USE.load(Ordering::Relaxed);
        if IS_CAPPED.with(Cell::get) && in_use.saturating_add(layout.size()) > MEMORY_LIMIT {
            loop {
                std::thread::sleep(Duration::from_secs(60));
            }
        }
        IN_USE.fetch_add(layout.size(), Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Waits in short steps, so that time in which the machine was stalled does not count.
fn must_finish(work: fn()) {
    let worker = std::thread::spawn(move || {
        IS_CAPPED.with(|capped| capped.set(true));
        work();
    });
    let finished = (0..300).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        worker.is_finished()
    });
    assert!(finished, "the call did not finish within 256 MiB of memory");
    assert!(worker.join().is_ok(), "the call panicked");
}
