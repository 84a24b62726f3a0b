//! The lines of each locked test, by which a shim recognises it. They move with every edit, so no lock can hold them.

use crate::error::Result;
use crate::repo::Repo;
use crate::seal::revision;
use crate::seal::ruby::{self, Layout, Site};
use crate::stack::{LockedTest, RUN_VARIABLE, Session};
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct FileSites {
    /// Of the file's content, and of the release that parsed it.
    stamp: String,
    by_name: HashMap<String, Site>,
}

/// The site of each of `tests`, by id. Parsing is slow, so it is only repeated for files that changed.
pub fn by_id(tree: &Tree, layout: &Layout, tests: &[LockedTest]) -> Result<Value> {
    // What `verify` concludes must not rest on a file that earlier runs could write.
    let folder = match std::env::var_os(RUN_VARIABLE) {
        Some(run) => PathBuf::from(run).join("receipts"),
        None => Repo::copy_at(tree.root()).state_dir().join("cache"),
    };
    let known = up_to_date(tree, layout, tests, &folder)?;
    let entry = |test: &LockedTest| {
        let mut site = json!(known[&test.file].by_name.get(&test.name)?);
        (site["file"], site["known_failure"]) = (json!(test.file), json!(test.known_failure));
        Some((test.id.clone(), site))
    };
    Ok(Value::Object(tests.iter().filter_map(entry).collect()))
}

/// Parses the session's files while `run` starts the runner, so that its shim need not wait for that.
pub fn prepared_during<T: Send>(session: &Session<'_>, layout: &Layout, run: impl FnOnce() -> T + Send) -> T {
    rayon::join(run, || up_to_date(session.tree, layout, session.tests, &session.receipts_dir())).0
}

/// The sites of each file of `tests`, which are cached in `folder`.
fn up_to_date(tree: &Tree, layout: &Layout, tests: &[LockedTest], folder: &Path) -> Result<HashMap<String, FileSites>> {
    let project = Digest::of(format!("{:?} {}", layout.dialect, layout.project)).prefix(8);
    let cache = folder.join(format!("ruby-sites-{project}.json"));
    let saved = std::fs::read(&cache).ok();
    let mut known: HashMap<String, FileSites> =
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();

    let mut names: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for test in tests {
        names.entry(&test.file).or_default().push(&test.name);
    }
    let renew = |(file, names): (&&str, &Vec<&String>)| -> Result<Option<(String, FileSites)>> {
        let stamp = stamp(tree, file)?;
        let is_current =
            |sites: &FileSites| sites.stamp == stamp && names.iter().all(|name| sites.by_name.contains_key(*name));
        if known.get(*file).is_some_and(is_current) {
            return Ok(None);
        }
        Ok(Some(((*file).to_owned(), FileSites { stamp, by_name: ruby::sites(tree, layout, file)? })))
    };
    let renewed: Vec<_> = names.par_iter().map(renew).filter_map(Result::transpose).collect::<Result<_>>()?;
    let has_news = !renewed.is_empty();
    known.extend(renewed);
    known.retain(|file, _| names.contains_key(file.as_str()));
    if has_news {
        // Where it cannot be saved, the next run parses again.
        let _ = crate::files::write(&cache, &serde_json::to_vec(&known).unwrap_or_default());
    }
    Ok(known)
}

fn stamp(tree: &Tree, file: &str) -> Result<String> {
    let content = tree.bytes(file)?.unwrap_or_default();
    Ok(Hasher::new()
        .field(env!("CARGO_PKG_VERSION"))
        .field(revision("minitest").to_le_bytes())
        .field(content)
        .finish()
        .to_string())
}
