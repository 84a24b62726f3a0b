//! Every call that differs between operating systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use std::env;
use std::path::PathBuf;

/// Where local state lives, outside every work tree.
pub fn state_home() -> PathBuf {
    let named = |name: &str| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
    let base = named("XDG_STATE_HOME").or_else(|| named("LOCALAPPDATA")).or_else(|| Some(named("HOME")?.join(in_home)));
    base.unwrap_or_else(env::temp_dir).join("cargo-forge")
}

/// glibc extends a thread's heap by one page at a time, with a system call that stalls the other threads.
/// Reading a large store makes thousands of them. Only what is touched is ever allocated.
pub fn grow_heaps_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;
        const M_TOP_PAD: c_int = -2;
        // SAFETY: this is the signature in <malloc.h>, and the function accepts any values.
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_TOP_PAD, 16 << 20);
    }
}

/// The program called `name` on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).ok()
}

/// `word` as a POSIX shell needs it in order to take it for one argument.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,@+".contains(c));
    if is_plain { word.to_owned() } else { shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned() }
}
