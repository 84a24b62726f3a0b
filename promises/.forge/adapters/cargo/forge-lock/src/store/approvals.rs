//! What a record's locks have become through the approvals since it was written.

use super::{lines, Amendment, Decision, Key, Lock, Part, Reach, Record, Replacement};
use crate::{Hasher, ShortDigest};
use std::collections::HashMap;
use std::sync::Arc;

/// How many digits of a record's hash an amendment names it by.
pub const SCOPE_DIGITS: usize = 12;

/// One type for both indexes, since each kind of map adds to the time that users' builds take.
type Places = HashMap<String, Vec<(usize, usize, usize)>>;

#[derive(Debug, Default)]
pub struct Approvals {
    /// In order.
    decisions: Vec<Arc<Decision>>,
    /// By file: a decision, and one of its changes.
    changes: Places,
    /// By record: a decision, one of its amendments, and the record's place in that.
    amendments: Places,
}

/// The versions that a part has had.
#[derive(Default)]
pub struct Lineage<'a> {
    /// The newest. There are several after a merge of branches that each changed it.
    pub heads: Vec<&'a Part>,
    /// Every approved change, in order.
    pub steps: Vec<&'a Replacement>,
}

impl Lineage<'_> {
    /// That of the only head, or one that stands for the merge of all.
    pub fn digest(&self) -> ShortDigest {
        if let [head] = self.heads[..] {
            return head.digest;
        }
        let mut hasher = Hasher::new();
        for head in &self.heads {
            hasher.field(head.digest.to_bytes());
        }
        hasher.finish().short()
    }

    fn has(&self, digest: ShortDigest) -> bool {
        self.steps.iter().any(|step| step.from == digest || step.to.digest == digest)
    }
}

impl Approvals {
    /// `decisions` come in the order of their names.
    pub fn of(decisions: &mut dyn Iterator<Item = &Arc<Decision>>) -> Self {
        let mut approvals = Self::default();
        for decision in decisions.filter(|decision| decision.alters_locks()) {
            let at = approvals.decisions.partition_point(|earlier| earlier.step <= decision.step);
            approvals.decisions.insert(at, Arc::clone(decision));
        }
        for (number, decision) in approvals.decisions.iter().enumerate() {
            for (at, Replacement { to: part, .. }) in decision.changes.iter().enumerate() {
                approvals.changes.entry(part.file.clone()).or_default().push((number, at, 0));
            }
            for (at, amendment) in decision.amendments.iter().enumerate() {
                for (place, (record, _)) in amendment.locks.iter().enumerate() {
                    approvals.amendments.entry(record.clone()).or_default().push((number, at, place));
                }
            }
        }
        approvals
    }

    /// `None` if no approval is about this version of the part.
    pub fn lineage(&self, part: &Part) -> Option<Lineage<'_>> {
        let mut changes = Vec::new();
        for (decision, at, _) in self.changes.get(&part.file)? {
            let (decision, change) = (&self.decisions[*decision], &self.decisions[*decision].changes[*at]);
            if decision.step > part.since && change.to.key() == part.key() {
                changes.push((&**decision, change));
            }
        }
        (0..changes.len())
            .map(|first| follow(&changes[first..]))
            .find(|lineage| lineage.has(part.digest) || lineage.digest() == part.digest)
    }

    /// What `part` has become, if anything else.
    pub fn current(&self, part: &Part) -> Option<Part> {
        let lineage = self.lineage(part).filter(|lineage| lineage.digest() != part.digest)?;
        Some(Part { digest: lineage.digest(), since: part.since, ..lineage.heads[0].clone() })
    }

    /// The record whose file is called `name`, as it stands now, if an approval has altered it.
    pub fn apply(&self, name: &str, written: &Record) -> Option<Record> {
        let scope = lines::tag_of(name).get(..SCOPE_DIGITS).unwrap_or("");
        let amendments = self.amendments.get(scope).map_or(&[][..], Vec::as_slice);
        if amendments.is_empty()
            && (self.changes.is_empty() || written.parts.iter().all(|part| self.current(part).is_none()))
        {
            return None;
        }
        let mut record = written.clone();
        for (decision, at, place) in amendments {
            let amendment = &self.decisions[*decision].amendments[*at];
            amend(&mut record, amendment, &amendment.locks[*place].1);
        }
        for part in &mut record.parts {
            if let Some(current) = self.current(part) {
                record.sources.retain(|(file, _)| *file != part.file);
                *part = Arc::new(current);
            }
        }
        Some(record)
    }

    /// The decisions that say something of the record, or of a part that it was written with.
    #[cfg(feature = "write")]
    pub fn that_alter(&self, name: &str, written: &Record) -> Vec<&Decision> {
        let names_it =
            |amendment: &Amendment| amendment.locks.iter().any(|(scope, _)| lines::tag_of(name).starts_with(scope));
        let has = |changed: &Part| written.parts.iter().any(|part| part.key() == changed.key());
        let alters = |decision: &&Decision| {
            decision.amendments.iter().any(names_it) || decision.changes.iter().any(|change| has(&change.to))
        };
        self.decisions.iter().map(Arc::as_ref).filter(alters).collect()
    }

    /// Whether `lock` may be without `part`, because other locks lost it in the same way.
    pub fn allow_loss(&self, record: &Record, lock: &Lock, part: &Part) -> bool {
        let reaches = |(decision, is_added, _, reach): &(&Decision, bool, &Part, Reach)| {
            !is_added && decision.step > part.since && reaches(decision, *reach, record, lock)
        };
        self.mentions(part.key()).iter().any(reaches)
    }

    /// The digest of a part that `lock` may have without listing it, because other locks gained it in the same way.
    #[cfg(feature = "write")]
    pub fn allowed_gain(&self, record: &Record, lock: &Lock, key: Key<'_>) -> Option<Part> {
        let mentions = self.mentions(key);
        let is_dropped_everywhere =
            |(_, is_added, _, reach): &&(&Decision, bool, &Part, Reach)| !is_added && *reach != Reach::Listed;
        let mut latest = mentions.iter().rev().take_while(|mention| !is_dropped_everywhere(mention));
        let (_, _, part, _) =
            latest.find(|(decision, is_added, _, reach)| *is_added && reaches(decision, *reach, record, lock))?;
        Some(self.current(part).unwrap_or_else(|| Part::clone(part)))
    }

    /// In order, each decision that adds or drops the part, and which of the two it does.
    pub fn mentions(&self, key: Key<'_>) -> Vec<(&Decision, bool, &Part, Reach)> {
        let mut mentions = Vec::new();
        for decision in &self.decisions {
            for amendment in &decision.amendments {
                for (is_added, parts) in [(false, &amendment.drops), (true, &amendment.adds)] {
                    for (part, reach) in parts.iter().filter(|(part, _)| part.key() == key) {
                        mentions.push((&**decision, is_added, part, *reach));
                    }
                }
            }
        }
        mentions
    }
}

fn reaches(decision: &Decision, reach: Reach, record: &Record, lock: &Lock) -> bool {
    let is_changed = |part: &Part| decision.changes.iter().any(|change| change.to.key() == part.key());
    reach == Reach::All || (reach == Reach::Changed && record.parts_of(lock).any(is_changed))
}

/// Follows the first of `changes` through those that start from a version that it has led to.
fn follow<'a>(changes: &[(&'a Decision, &'a Replacement)]) -> Lineage<'a> {
    let (mut lineage, mut heads) = (Lineage::default(), Vec::<(&String, &Part)>::new());
    for (decision, change) in changes {
        if lineage.steps.is_empty() || lineage.has(change.from) {
            heads.retain(|(id, _)| !decision.after.contains(id));
            heads.push((&decision.id, &change.to));
            lineage.steps.push(change);
        }
    }
    for (_, head) in heads {
        let at = lineage.heads.partition_point(|other| other.digest < head.digest);
        if lineage.heads.get(at).is_none_or(|other| other.digest != head.digest) {
            lineage.heads.insert(at, head);
        }
    }
    lineage
}

fn amend(record: &mut Record, amendment: &Amendment, indexes: &[usize]) {
    let touched = || amendment.adds.iter().chain(&amendment.drops).map(|(part, _)| part);
    let is_touched: Vec<bool> =
        record.parts.iter().map(|part| touched().any(|other| other.key() == part.key())).collect();
    let (mut common, mut no_longer) = (Vec::new(), Vec::new());
    for index in &record.common {
        if is_touched[*index] { &mut no_longer } else { &mut common }.push(*index);
    }
    record.common = common;
    record.sources.retain(|(file, _)| touched().all(|part| part.file != *file));
    record.parts.extend(amendment.adds.iter().map(|(part, _)| Arc::new(part.clone())));
    for (index, lock) in record.locks.iter_mut().enumerate() {
        lock.parts.extend(&no_longer);
        if indexes.is_empty() || indexes.binary_search(&index).is_ok() {
            lock.parts.retain(|part| !is_touched[*part]);
            lock.parts.extend(is_touched.len()..record.parts.len());
            if let Some(run) = &amendment.run {
                (lock.cases, lock.selector, lock.condition) = (run.cases, run.selector.clone(), run.condition.clone());
            }
        }
    }
}
