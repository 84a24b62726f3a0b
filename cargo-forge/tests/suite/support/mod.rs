mod sandbox;
mod tools;

pub use sandbox::{Ran, Sandbox};
pub use tools::{Tool, tools_dir};

use libtest_mimic::Trial;
use std::path::{Path, PathBuf};

/// The root of this repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// A trial that fails by panicking, and is ignored where a tool that it needs is missing.
pub fn trial(name: impl Into<String>, needs: &[Tool], body: impl FnOnce() + Send + 'static) -> Trial {
    let required = std::env::var_os("FORGE_TEST_REQUIRE_TOOLS").is_some();
    let run = move || {
        body();
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(!required && !needs.iter().all(|tool| tool.is_installed()))
}

/// `trials![&[Tool::Go]; first, second]` makes a trial of each function, named after it and its module.
macro_rules! trials {
    ($needs:expr; $($function:ident),+ $(,)?) => {
        vec![$($crate::support::trial(
            concat!(module_path!(), "::", stringify!($function)).trim_start_matches("suite::"),
            $needs,
            $function,
        )),+]
    };
}
pub(crate) use trials;
