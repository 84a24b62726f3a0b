//! A deleted test has no attribute left to complain, and a plain `#[test]` never had one. The guard covers both.

use crate::repository::Repository;
use crate::{check, expand, manifest, report};
use proc_macro::{Span, TokenStream};

const SHOWN_ERRORS: usize = 10;

pub fn expand() -> TokenStream {
    let package = crate::calling_file().and(std::env::var_os("CARGO_MANIFEST_DIR"));
    let Some((mut repository, project)) = package.and_then(|dir| Repository::around(dir.as_ref())) else {
        return TokenStream::new();
    };
    let mut errors = errors(&mut repository, &project).unwrap_or_else(|damage| vec![damage]);
    if errors.len() > SHOWN_ERRORS {
        let hidden = errors.split_off(SHOWN_ERRORS).len();
        errors.push(format!("{hidden} more locks are broken\nhelp: `cargo forge check` lists them all"));
    }
    let mut out = expand::code(&repository.dependencies());
    out.extend(errors.iter().map(|message| expand::error(message, Span::call_site())));
    out
}

fn errors(repository: &mut Repository, project: &str) -> Result<Vec<String>, String> {
    let mut errors = Vec::new();
    for locks in repository.locks("")?.iter().filter(|locks| locks.record.project == project) {
        if locks.record.is_settings() {
            errors.extend(manifest::new_runner(repository, locks));
            errors.extend(manifest::new_build_script(repository, locks));
            continue;
        }
        let mut breaches = check::breaches(repository, locks);
        // One changed helper is one error, however many tests use it.
        breaches.dedup_by(|(_, later), (_, earlier)| later == earlier && !later.is_gone);
        errors.extend(breaches.iter().map(|(test, breach)| report::message(&locks.record.file, test, breach)));
    }
    Ok(errors)
}
