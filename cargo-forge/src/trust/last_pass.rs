//! What the verdict rested on when every lock last held. While all of that is the same, the locks hold, and no record
//! is parsed.
//!
//! Like the cache, it is local, compares content and never times, and can be deleted at any moment. Only a plain
//! `check` and the hook use it.

use super::anchor::Anchor;
use super::{CheckOptions, Inspection, Shadow, policy};
use crate::config::Config;
use crate::repo::Repo;
use crate::tree::{Input, Trace, Tree};
use crate::{files, threads};
use forge_lock::store::lines::{self, Writer};
use forge_lock::store::{self as format, DECISION_SUFFIX, DECISIONS_DIR, LOCKS_DIR, PARTS_SUFFIX, RECORD_SUFFIX};
use forge_lock::{Digest, Hasher};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::Arc;

const HEADER: &str = "forge-pass";
const FILE: &str = "last-pass";

#[derive(Default)]
pub struct LastPass {
    pub locked_tests: usize,
    pub has_rust_locks: bool,
    /// The digest of the `#[adversarial]` marks in the repository, if `check` found no test that lacks a lock.
    pub marks: Option<Digest>,
    store: Option<Digest>,
    inputs: Vec<Input>,
}

impl LastPass {
    pub fn read(repo: &Repo) -> Option<Self> {
        let (mut pass, text) = (Self::default(), repo.read_cache(FILE)?);
        let read = lines::parse_text(&text, (HEADER, 2), &mut |keyword, fields| {
            match keyword {
                "store" => pass.store = Some(fields.digest()?),
                "tests" => pass.locked_tests = fields.number()? as usize,
                "rust" => pass.has_rust_locks = true,
                "marks" => pass.marks = Some(fields.digest()?),
                _ => pass.inputs.push(Input::read(keyword, fields)?),
            }
            Some(())
        });
        read.ok().map(|()| pass)
    }

    /// Whether an inspection of all locks would find nothing again.
    pub fn still_holds(&self, repo: &Repo, tree: &Tree) -> bool {
        let _reading = repo.hold_store(false);
        let find_anchor = || Anchor::find(repo, &CheckOptions::default(), &Shadow::of(repo)).ok();
        let (anchor, names) = threads::join(find_anchor, || {
            let is_unchanged = || tree.confirm_each(&Vec::from_iter(&self.inputs)).into_iter().all(|is_same| is_same);
            let (is_unchanged, names) = rayon::join(is_unchanged, || intact_store_files(repo));
            names.filter(|_| is_unchanged)
        });
        let store = || fingerprint(&anchor?, &names.as_ref()?.iter().map(String::as_str).collect());
        policy::linked_store_paths(tree).next().is_none() && store().is_some_and(|now| self.store == Some(now))
    }

    /// Remembers an `inspection` of all locks, with the default options, if it found nothing.
    pub fn save(repo: &Repo, inspection: &Inspection, marks: Option<Digest>) {
        if let Some(text) = render(inspection, marks) {
            // Without it the next check is only slower.
            let _ = files::write(&repo.state_dir().join(FILE), text.as_bytes());
        }
    }
}

fn render(inspection: &Inspection, marks: Option<Digest>) -> Option<String> {
    let Inspection { tree, ledger, locks, cache, .. } = inspection;
    let store = &ledger.store;
    let records = || store.records.values().chain(store.superseded.values());
    // Proving an upgrade reads files and history that no trace has.
    let has_new_upgrade = records().any(|it| !it.written.was.is_empty() && !ledger.anchor.committed.contains(&it.name));
    if locks.is_empty() || has_new_upgrade || !inspection.found_nothing() {
        return None;
    }
    let names = records().map(|it| &it.name).chain(store.shared.keys()).chain(store.decisions.keys());
    let mut out = Writer::new(HEADER);
    out.line(&["store", &fingerprint(&ledger.anchor, &names.map(String::as_str).collect())?.to_string()]);
    out.line(&["tests", &inspection.test_count().to_string()]);
    if crate::locks::attributed::has_rust_locks(locks) {
        out.line(&["rust"]);
    }
    if let Some(marks) = marks {
        out.line(&["marks", &marks.to_string()]);
    }
    let config = Arc::new(tree.traced(Config::load).1);
    let mut inputs = cache.inputs_of(tree, locks)?;
    inputs.extend(Trace::inputs([&config]).into_iter().cloned());
    inputs.into_iter().for_each(|input| input.write(&mut out));
    Some(out.finish())
}

/// A digest of this release, the store's files and the anchor's. There is none where their names do not settle which
/// locks bind: a file has left the store, or a decision is new and has yet to be proven.
fn fingerprint(anchor: &Anchor, names: &BTreeSet<&str>) -> Option<Digest> {
    let is_parsed = |name: &&String| [RECORD_SUFFIX, PARTS_SUFFIX, DECISION_SUFFIX].iter().any(|it| name.ends_with(it));
    let mut expected = anchor.committed.iter().chain(&anchor.shadowed).filter(is_parsed);
    if anchor.displaced.is_some() || !expected.all(|name| names.contains(name.as_str())) {
        return None;
    }
    let mut hasher = Hasher::new();
    hasher.field(env!("CARGO_PKG_VERSION"));
    for name in names {
        let is_committed = anchor.committed.contains(*name);
        if name.ends_with(DECISION_SUFFIX) && !is_committed {
            return None;
        }
        hasher.field(name).field([u8::from(is_committed)]);
    }
    Some(hasher.finish())
}

/// The names of the store's files, if each has the content that its name promises.
fn intact_store_files(repo: &Repo) -> Option<Vec<String>> {
    let mut all = Vec::new();
    for (dir, suffixes) in [(LOCKS_DIR, &[RECORD_SUFFIX, PARTS_SUFFIX][..]), (DECISIONS_DIR, &[DECISION_SUFFIX])] {
        let mut names = format::names(&repo.root, dir, "").ok()?;
        names.retain(|name| suffixes.iter().any(|suffix| name.ends_with(suffix)));
        let is_intact = |name: &String| {
            let bytes = format::read(&repo.root, dir, name);
            bytes.is_ok_and(|bytes| lines::decode(&bytes).is_ok_and(|text| lines::is_named_after(name, &text)))
        };
        if !names.par_iter().all(is_intact) {
            return None;
        }
        all.extend(names);
    }
    Some(all)
}
