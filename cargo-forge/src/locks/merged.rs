//! Two branches each changed one part with approval, and git merged the text. Nobody approved the result as such.
//!
//! It counts if merging the very texts that were approved gives it. Texts with the same digests would not do: their
//! comments could be made to open and close in the merge.

use super::texts::Meeting;
use super::{Sealed, Stored, Texts, explain};
use crate::files::{self, Edit};
use crate::git;
use crate::seal::Part;
use crate::tree::Tree;
use forge_lock::store::{Lineage, Lock, Record};
use forge_lock::{Digest, ShortDigest};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The search ends after this many merges.
const MOST_TRIES: usize = 400;

pub(super) fn text_of(part: &Part) -> Option<String> {
    Some(explain::shown(part)?.lines().flat_map(|line| [line, "\n"]).collect())
}

pub(super) fn digest_of(text: &str) -> ShortDigest {
    Digest::of(text).short()
}

/// Whether several approved versions of `locked` have met, and `now` is what merging them gives. History has the texts.
pub(super) fn is_merge_of(
    tree: &Tree,
    (stored, record, lock): (&Stored, &Record, &Lock),
    locked: &forge_lock::store::Part,
    now: &Part,
    texts: &Texts,
) -> bool {
    let Some(lineage) = &stored.approvals.lineage(locked).filter(|lineage| lineage.heads.len() > 1) else {
        return false;
    };
    let part_in = |file: &Arc<[u8]>| {
        let sealed = Sealed::for_record(&tree.edited([Edit::write(&now.file, &**file)]), record).ok()?;
        sealed.parts_of(sealed.test(&lock.name)?).find(|part| part.key() == now.key()).cloned()
    };
    let is_the_merge = |part: &Part, commit: Option<&str>| {
        let mut versions: Vec<String> = Vec::new();
        for text in texts.versions(&now.file, commit).iter().filter_map(part_in).filter_map(|part| text_of(&part)) {
            versions.extend(Some(text).filter(|text| !versions.contains(text)));
        }
        let Some(text) = text_of(part) else { return false };
        // After a rebase or a squash no commit has a head's own text, but some of the merge's changes make it again.
        let shown: BTreeSet<ShortDigest> = lineage.steps.iter().flat_map(|step| step.shown).flatten().collect();
        let is_shown = |text: &String| shown.contains(&digest_of(text));
        let remade: BTreeSet<String> = versions
            .iter()
            .filter(|base| is_shown(base))
            .flat_map(|base| partly_changed(base, &text))
            .filter(is_shown)
            .collect();
        let versions = BTreeSet::from_iter(versions.into_iter().chain(remade)).into_iter().collect();
        let heads: Vec<ShortDigest> = lineage.heads.iter().map(|head| head.digest).collect();
        Search { lineage, versions, tries: Cell::new(0) }.is_merge_of(&text, &heads)
    };
    let decide = |_: &Tree| {
        let mut approvals = stored.approvals.that_alter(&stored.name, record);
        approvals.retain(|approval| approval.changes.iter().any(|change| change.to.key() == now.key()));
        let as_now = |file| part_in(&file).filter(|part| part.digest == now.digest);
        // The merge is judged where it was made, since its layout may have changed since.
        let is_settled = match texts.where_they_met(&approvals, &now.file) {
            Meeting::Commit(commit, file) => as_now(file).is_some_and(|part| is_the_merge(&part, Some(&commit))),
            Meeting::BeforeHistory(file) => file.is_none_or(|file| as_now(file).is_some()),
            Meeting::NotYet => false,
        };
        Ok(is_settled || is_the_merge(now, None))
    };
    tree.memo(&format!("merged\0{:?}", (now.key(), now.digest, lineage.digest())), decide).is_ok_and(|answer| *answer)
}

/// `base` with each choice among the hunks that turn it into `text`, unless they are many.
fn partly_changed(base: &str, text: &str) -> Vec<String> {
    const MOST_HUNKS: usize = 10;
    let [old, new] = [base, text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
    let is_a_hunk = |operation: &&DiffOp| !matches!(operation, DiffOp::Equal { .. });
    let with = |choice: usize| {
        let (mut lines, mut hunk) = (String::new(), 0);
        for operation in &operations {
            let is_taken = is_a_hunk(&operation) && choice >> hunk & 1 == 1;
            hunk += usize::from(is_a_hunk(&operation));
            lines += &if is_taken { &new[operation.new_range()] } else { &old[operation.old_range()] }.concat();
        }
        lines
    };
    match operations.iter().filter(is_a_hunk).count() {
        hunks @ ..=MOST_HUNKS => (0..1 << hunks).map(with).collect(),
        _ => Vec::new(),
    }
}

struct Search<'a> {
    lineage: &'a Lineage<'a>,
    /// The texts that the part has had.
    versions: Vec<String>,
    tries: Cell<usize>,
}

impl Search<'_> {
    /// Whether a person was shown `text` as one of `versions`.
    fn was_shown(&self, text: &str, versions: &BTreeSet<ShortDigest>) -> bool {
        let sides = self.lineage.steps.iter().flat_map(|step| [step.from, step.to.digest].into_iter().zip(step.shown));
        let text = Some(digest_of(text));
        sides.into_iter().any(|(version, shown)| shown == text && versions.contains(&version))
    }

    fn is_merge_of(&self, text: &str, heads: &[ShortDigest]) -> bool {
        if let [head] = heads {
            return self.was_shown(text, &BTreeSet::from([*head]));
        }
        heads.iter().any(|head| {
            let others: Vec<ShortDigest> = heads.iter().copied().filter(|other| other != head).collect();
            let forks = &self.ancestors(&[*head]) & &self.ancestors(&others);
            let bases: Vec<&String> = self.versions.iter().filter(|base| self.was_shown(base, &forks)).collect();
            let theirs = self.versions.iter().filter(|theirs| self.is_merge_of(theirs, &others));
            theirs.flat_map(|theirs| bases.iter().map(move |base| (theirs, *base))).any(|(theirs, base)| {
                // Where the hunks are too many to try, undoing the other side's change gives this head.
                let undone = self.merge([base, theirs, text]);
                let mut ours = undone.iter().chain(&self.versions).filter(|ours| self.is_merge_of(ours, &[*head]));
                ours.any(|ours| self.merge([ours, base, theirs]).as_deref() == Some(text))
            })
        })
    }

    /// The versions that `heads` came from, and themselves.
    fn ancestors(&self, heads: &[ShortDigest]) -> BTreeSet<ShortDigest> {
        let mut found: BTreeSet<ShortDigest> = heads.iter().copied().collect();
        for step in self.lineage.steps.iter().rev() {
            if found.contains(&step.to.digest) {
                found.insert(step.from);
            }
        }
        found
    }

    /// The three-way merge of `[ours, base, theirs]`.
    fn merge(&self, texts: [&str; 3]) -> Option<String> {
        let tries = self.tries.replace(self.tries.get() + 1);
        let dir = (tries < MOST_TRIES).then(|| files::scratch_dir("merge").ok())??;
        let paths = ["ours", "base", "theirs"].map(|name| dir.path().join(name));
        paths.iter().zip(texts).try_for_each(|(path, text)| std::fs::write(path, text)).ok()?;
        String::from_utf8(git::merge_files(paths)?).ok()
    }
}
