use std::time::Duration;

/// Waits in short steps, so that time in which the machine was stalled does not count.
fn must_finish(work: fn()) {
    let worker = std::thread::spawn(work);
    let finished = (0..300).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        worker.is_finished()
    });
    assert!(finished, "the call did not finish");
    assert!(worker.join().is_ok(), "the call panicked");
}
