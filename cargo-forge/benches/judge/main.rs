//! `cargo bench --bench judge -- draw CRATE[@VERSION]…` searches each crate, and prints its failures in a random order
//! as rows of a sample that is yet to be labelled.

mod checkout;

use cargo_forge::harden::builtin::Builtin;
use checkout::Checkout;
use serde_json::json;
use std::path::Path;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let scratch = tempfile::tempdir()?;
    if let Some((_, crates)) = words.split_first().filter(|(first, _)| *first == "draw") {
        for name in crates {
            draw(&scratch.path().canonicalize()?, name).unwrap_or_else(|error| eprintln!("{name}: {error}"));
        }
    }
    Ok(())
}

fn draw(scratch: &Path, name: &str) -> Outcome<()> {
    let (package, version) = name.split_once('@').map_or((name, None), |(package, version)| (package, Some(version)));
    let checkout = Checkout::new(scratch, package, version)?;
    let mut failures = checkout.with_brief(Builtin::record_failures).map_err(|error| error.message)?;
    fastrand::Rng::with_seed(1).shuffle(&mut failures);
    eprintln!("{name}: {} failures", failures.len());
    for failure in failures {
        println!("{}", json!({ "package": package, "version": checkout.version, "failure": failure }));
    }
    Ok(())
}
