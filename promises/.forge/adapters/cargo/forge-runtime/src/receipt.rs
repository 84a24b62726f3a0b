//! Evidence that a test's body ran, for `cargo forge verify`. Without that judge, a last check of the exit status.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::OnceLock;

/// Tests that have begun and have not passed.
static UNSETTLED: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
    fn _exit(status: i32) -> !;
}

/// Lives as long as the body of a test, and records how it ended.
pub struct Receipt {
    /// The digest of the test's file as it was compiled, a space, and the test's id.
    label: &'static str,
    may_panic: bool,
    returned_an_error: bool,
}

impl Receipt {
    pub fn begin(label: &'static str, may_panic: bool) -> Self {
        ledger();
        UNSETTLED.fetch_add(1, Ordering::SeqCst);
        Self { label, may_panic, returned_an_error: false }
    }

    pub fn returned(mut self, an_error: bool) {
        self.returned_an_error = an_error;
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let failed = self.returned_an_error || (std::thread::panicking() && !self.may_panic);
        if !failed {
            UNSETTLED.fetch_sub(1, Ordering::SeqCst);
        }
        if let Some(mut ledger) = ledger() {
            // A receipt that cannot be written is missed, which fails the run.
            let _ =
                ledger.write_all([if failed { "failed " } else { "passed " }, self.label, "\n"].concat().as_bytes());
        }
    }
}

fn ledger() -> Option<&'static File> {
    static LEDGER: OnceLock<Option<File>> = OnceLock::new();
    let open = || {
        let path = |run| Path::new(&run).join(format!("receipts/{}.rust", std::process::id()));
        let file = std::env::var_os("FORGE_RUN")
            .and_then(|run| File::options().create(true).append(true).open(path(run)).ok());
        if file.is_none() && !cfg!(any(miri, target_family = "wasm")) {
            // SAFETY: the handler is a plain function that does not unwind.
            unsafe { atexit(refuse_success) };
        }
        file
    };
    LEDGER.get_or_init(open).as_ref()
}

/// Code under test can call `exit(0)`, or register a handler that does. The last handler registered runs first.
extern "C" fn refuse_success() {
    if UNSETTLED.load(Ordering::SeqCst) > 0 {
        let _ = std::io::stderr().write_all(b"cargo forge: an #[adversarial] test failed or did not finish\n");
        // SAFETY: the process is already exiting. The status is the one that the test harness gives a failure.
        unsafe { _exit(101) }
    }
}

/// What a test returned. Method lookup finds `is_error` here for a `Result`, and through `Deref` for anything else.
pub struct Returned<'a, T>(pub &'a T);

pub struct NotAResult;

impl<T, E> Returned<'_, Result<T, E>> {
    pub fn is_error(&self) -> bool {
        self.0.is_err()
    }
}

impl NotAResult {
    pub fn is_error(&self) -> bool {
        false
    }
}

impl<T> Deref for Returned<'_, T> {
    type Target = NotAResult;

    fn deref(&self) -> &NotAResult {
        &NotAResult
    }
}
