//! Two branches each changed one part with approval, and git merged the text. Nobody approved the result as such.

use super::texts::Meeting;
use super::{Sealed, Stored, Texts};
use crate::files::{self, Edit};
use crate::git;
use crate::seal::Part;
use crate::tree::Tree;
use forge_lock::ShortDigest;
use forge_lock::store::{Lineage, Lock, Record};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

type Text = Arc<[u8]>;

/// The search ends after this many merges.
const MOST_TRIES: usize = 400;

/// Whether `now` is what merging the heads of `lineage` gives, as versions of its file in history show.
pub(super) fn is_their_merge(
    tree: &Tree,
    (stored, record, lock): (&Stored, &Record, &Lock),
    now: &Part,
    lineage: &Lineage<'_>,
    texts: &Texts,
) -> bool {
    let search = |versions| Search {
        tree,
        record,
        lock,
        part: now,
        lineage,
        versions,
        digests: RefCell::default(),
        tries: RefCell::default(),
    };
    let heads: Vec<ShortDigest> = lineage.heads.iter().map(|head| head.digest).collect();
    let is_as_now = |text: &Text| search(Vec::new()).digest(text) == Some(now.digest.short());
    let decide = |_: &Tree| {
        let mut approvals = stored.approvals.that_alter(&stored.name, record);
        approvals.retain(|approval| approval.changes.iter().any(|(_, part)| part.key() == now.key()));
        // The merge is judged where it was made, since later edits to the file could keep it from being made again.
        let settled = match texts.where_they_met(&approvals, &now.file) {
            Meeting::Commit(commit, text) => {
                is_as_now(&text) && search(texts.versions(&now.file, Some(&commit))).is_merge_of(&text, &heads)
            }
            Meeting::BeforeHistory(text) => text.is_none_or(|text| is_as_now(&text)),
            Meeting::NotYet => false,
        };
        Ok(settled
            || tree
                .bytes(&now.file)?
                .is_some_and(|text| search(texts.versions(&now.file, None)).is_merge_of(&text, &heads)))
    };
    tree.memo(&format!("merged\0{:?}", (now.key(), now.digest, lineage.digest())), decide).is_ok_and(|answer| *answer)
}

struct Search<'a> {
    tree: &'a Tree,
    record: &'a Record,
    lock: &'a Lock,
    part: &'a Part,
    lineage: &'a Lineage<'a>,
    /// Newest first.
    versions: Vec<Text>,
    digests: RefCell<HashMap<Text, Option<ShortDigest>>>,
    tries: RefCell<usize>,
}

impl Search<'_> {
    /// The part's digest where its file has `text`.
    fn digest(&self, text: &Text) -> Option<ShortDigest> {
        *self.digests.borrow_mut().entry(Arc::clone(text)).or_insert_with(|| {
            let sealed =
                Sealed::for_record(&self.tree.edited([Edit::write(&self.part.file, &**text)]), self.record).ok()?;
            let mut parts = sealed.parts_of(sealed.test(&self.lock.name)?);
            parts.find(|part| part.key() == self.part.key()).map(|part| part.digest.short())
        })
    }

    fn is_merge_of(&self, text: &Text, heads: &[ShortDigest]) -> bool {
        if let [head] = heads {
            return self.digest(text) == Some(*head);
        }
        heads.iter().any(|head| {
            let others: Vec<ShortDigest> = heads.iter().copied().filter(|other| other != head).collect();
            let forks: BTreeSet<ShortDigest> = &self.ancestors(&[*head]) & &self.ancestors(&others);
            let versions = |wanted: &dyn Fn(ShortDigest) -> bool| -> Vec<&Text> {
                self.versions.iter().filter(|text| self.digest(text).is_some_and(wanted)).collect()
            };
            let (bases, ours) = (versions(&|digest| forks.contains(&digest)), versions(&|digest| digest == *head));
            let theirs = self.versions.iter().filter(|theirs| self.is_merge_of(theirs, &others));
            theirs.flat_map(|theirs| bases.iter().map(move |base| (theirs, *base))).any(|(theirs, base)| {
                // After a rebase or a squash no commit has this head, but undoing the other side's change gives it.
                let undone = self.merge([base, theirs, text]).filter(|undone| self.digest(undone) == Some(*head));
                let mut merges =
                    undone.iter().chain(ours.iter().copied()).filter_map(|ours| self.merge([ours, base, theirs]));
                merges.any(|merge| self.digest(&merge).is_some_and(|digest| Some(digest) == self.digest(text)))
            })
        })
    }

    /// The versions that `heads` came from, and themselves.
    fn ancestors(&self, heads: &[ShortDigest]) -> BTreeSet<ShortDigest> {
        let mut found: BTreeSet<ShortDigest> = heads.iter().copied().collect();
        for (from, to) in self.lineage.steps.iter().rev() {
            if found.contains(to) {
                found.insert(*from);
            }
        }
        found
    }

    /// The three-way merge of `[ours, base, theirs]`.
    fn merge(&self, texts: [&Text; 3]) -> Option<Text> {
        *self.tries.borrow_mut() += 1;
        let dir = (*self.tries.borrow() <= MOST_TRIES).then(|| files::scratch_dir("merge").ok())??;
        let paths = ["ours", "base", "theirs"].map(|name| dir.path().join(name));
        paths.iter().zip(texts).try_for_each(|(path, text)| std::fs::write(path, text)).ok()?;
        git::merge_files(paths).map(Text::from)
    }
}
