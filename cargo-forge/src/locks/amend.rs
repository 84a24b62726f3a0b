//! From the changes that a person accepted to the smallest approval that says so.

use super::sealed::lock_of;
use super::write::afresh;
use super::{Breach, Cause, LockRef, Store, decision_path, merged};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use forge_lock::store::{Amendment, Decision, DecisionKind, Key, Lock, Part, Reach, Replacement, SCOPE_DIGITS, lines};
use std::collections::{BTreeMap, BTreeSet};

/// What one lock is to become.
struct Plan<'a> {
    lock_ref: &'a LockRef,
    changes: Vec<Replacement>,
    /// Each with whether it was shown as a change of its own.
    adds: Vec<(Part, bool)>,
    drops: Vec<(Part, bool)>,
    run: Option<Lock>,
}

/// The approval of the `accepted` causes. `breaches` are those of all `locks`, which are all that bind in `store`.
pub fn approval(
    store: &Store,
    locks: &[LockRef],
    breaches: &[Breach],
    accepted: &std::collections::HashSet<String>,
    step: u32,
) -> Decision {
    let mut plans: Vec<Plan<'_>> = breaches.iter().filter_map(|breach| plan(breach, accepted)).collect();
    let changed: HashSet<Key<'_>> = plans.iter().flat_map(|plan| &plan.changes).map(|change| change.to.key()).collect();
    let earlier = store
        .decisions
        .values()
        .filter(|it| it.alters_locks() && it.changes.iter().any(|change| changed.contains(&change.to.key())));
    let (id, after) = (format!("{:08x}", fastrand::u32(..)), earlier.map(|it| it.id.clone()).collect());
    let mut decision = Decision { kind: DecisionKind::Approve, step, id, after, ..Decision::default() };
    let gone: HashSet<(&str, usize)> =
        breaches.iter().filter(|it| !matches!(it.cause, Cause::Changed(_))).map(|it| place(&it.lock_ref)).collect();
    let locks: Vec<&LockRef> = locks.iter().filter(|lock_ref| !gone.contains(&place(lock_ref))).collect();

    // A change holds for every lock. Where some lock must keep the old version, the others are listed instead.
    decision.changes = changes_of(&plans);
    let contested = contested(&with(store, &decision), &locks, &plans, &decision.changes);
    for plan in &mut plans {
        let listed = plan.changes.extract_if(.., |change| contested.contains(&owned(change.to.key())));
        plan.adds.extend(listed.map(|change| (change.to, false)));
    }
    decision.changes = changes_of(&plans);
    let approvals = with(store, &decision).approvals;

    let reaches = reaches(&locks, &plans, &decision.changes);
    let mut scopes: BTreeMap<(bool, Part), Vec<&LockRef>> = BTreeMap::new();
    for plan in &plans {
        for (is_added, parts) in [(true, &plan.adds), (false, &plan.drops)] {
            parts.iter().for_each(|(part, _)| scopes.entry((is_added, part.clone())).or_default().push(plan.lock_ref));
        }
    }
    let mut amendments: BTreeMap<Vec<(String, Vec<usize>)>, Amendment> = BTreeMap::new();
    for ((is_added, part), locks) in scopes {
        let reach = reaches.get(&(is_added, owned(part.key()))).copied().unwrap_or(Reach::Listed);
        let amendment = amendments.entry(scope(&locks)).or_default();
        match is_added {
            true => amendment.adds.push((afresh(&part, &approvals, step).unwrap_or(part), reach)),
            false => amendment.drops.push((Part { since: 0, hint: String::new(), ..part }, reach)),
        }
    }
    decision.amendments.extend(amendments.into_iter().map(|(locks, amendment)| Amendment { locks, ..amendment }));
    let runs = plans.iter().filter(|plan| plan.run.is_some());
    decision.amendments.extend(runs.map(|plan| Amendment {
        locks: scope(&[plan.lock_ref]),
        run: plan.run.clone(),
        ..Amendment::default()
    }));
    decision
}

fn plan<'a>(breach: &'a Breach, accepted: &std::collections::HashSet<String>) -> Option<Plan<'a>> {
    let (lock_ref, sealed) = (&breach.lock_ref, breach.present.as_ref()?);
    let changes: Vec<_> = breach.changes().iter().filter(|change| accepted.contains(&change.cause())).collect();
    let test = sealed.test(&lock_ref.lock().name).filter(|_| !changes.is_empty())?;
    let (locked, now) = sealed.without_unchanged_data(&lock_ref.stored.record, lock_ref.lock(), test);
    let locked: HashMap<Key<'_>, &Part> = locked.into_iter().map(|part| (part.key(), part)).collect();
    let mut plan = Plan { lock_ref, changes: Vec::new(), adds: Vec::new(), drops: Vec::new(), run: None };
    for change in &changes {
        match (locked.get(&change.key()), &change.now) {
            (Some(old), Some(now)) => {
                let merged = lock_ref.stored.approvals.lineage(old).filter(|lineage| lineage.heads.len() > 1);
                let versions =
                    merged.map_or(vec![old.digest], |lineage| lineage.heads.iter().map(|head| head.digest).collect());
                let shown = [change.before.as_deref(), Some(now)]
                    .map(|part| part.and_then(merged::text_of).map(|text| merged::digest_of(&text)));
                plan.changes.extend(versions.into_iter().map(|from| Replacement { to: now.stored(), from, shown }));
            }
            (None, Some(now)) => plan.adds.push((now.stored(), true)),
            (old, None) => plan.drops.extend(old.map(|old| (Part::clone(old), true))),
        }
    }
    // The lock then seals all that the test reaches now, also what was free to add.
    if changes.len() == breach.changes().len() {
        let shown: HashSet<Key<'_>> = changes.iter().map(|change| change.key()).collect();
        let present: HashSet<Key<'_>> = now.iter().map(|part| part.key()).collect();
        let new = now.iter().filter(|part| !locked.contains_key(&part.key()) && !shown.contains(&part.key()));
        plan.adds.extend(new.map(|part| (part.stored(), false)));
        let lost = locked.values().filter(|part| !present.contains(&part.key()) && !shown.contains(&part.key()));
        plan.drops.extend(lost.map(|part| (Part::clone(part), false)));
        plan.run = Some(lock_of(test)).filter(|run| *run != Lock { parts: Vec::new(), ..lock_ref.lock().clone() });
    }
    Some(plan)
}

type OwnedKey = (forge_lock::store::PartKind, String, String);

fn owned((kind, file, name): Key<'_>) -> OwnedKey {
    (kind, file.to_owned(), name.to_owned())
}

fn place(lock_ref: &LockRef) -> (&str, usize) {
    (&lock_ref.stored.name, lock_ref.index)
}

fn changes_of(plans: &[Plan<'_>]) -> Vec<Replacement> {
    BTreeSet::from_iter(plans.iter().flat_map(|plan| &plan.changes)).into_iter().cloned().collect()
}

fn with(store: &Store, decision: &Decision) -> Store {
    let (name, text) = decision.render();
    store.with_files([(decision_path(&name).as_str(), Some(text.as_bytes()))])
}

/// The changed parts that some lock would not have as planned in `after`.
fn contested(after: &Store, locks: &[&LockRef], plans: &[Plan<'_>], changes: &[Replacement]) -> HashSet<OwnedKey> {
    let plans: HashMap<_, _> = plans.iter().map(|plan| (place(plan.lock_ref), plan)).collect();
    let changed: HashSet<Key<'_>> = changes.iter().map(|change| change.to.key()).collect();
    let mut contested = HashSet::new();
    for group in locks.chunk_by(|a, b| a.stored.name == b.stored.name) {
        let (old, new) = (group[0].record(), group[0].stored.under(&after.approvals).record);
        let is_changed: Vec<bool> = old.parts.iter().map(|part| changed.contains(&part.key())).collect();
        for lock_ref in group {
            let planned = plans.get(&place(lock_ref)).map_or(&[][..], |plan| &plan.changes);
            // Changes alone leave each part at its index.
            for index in old.common.iter().chain(&lock_ref.lock().parts).filter(|index| is_changed[**index]) {
                let part = &old.parts[*index];
                let wanted = planned
                    .iter()
                    .find(|change| change.to.key() == part.key())
                    .map_or(part.digest, |change| change.to.digest);
                if new.parts[*index].digest != wanted {
                    contested.insert(owned(part.key()));
                }
            }
        }
    }
    contested
}

/// For each part that was shown as added or dropped, which locks of other branches may do likewise.
fn reaches(locks: &[&LockRef], plans: &[Plan<'_>], changes: &[Replacement]) -> HashMap<(bool, OwnedKey), Reach> {
    let mut reaches = HashMap::new();
    for plan in plans {
        // With no other change to explain it, the part came or went by itself.
        let reach = if plan.changes.is_empty() { Reach::All } else { Reach::Changed };
        for (is_added, parts) in [(true, &plan.adds), (false, &plan.drops)] {
            for (part, _) in parts.iter().filter(|(_, is_shown)| *is_shown) {
                let widest = reaches.entry((is_added, owned(part.key()))).or_insert(reach);
                *widest = reach.max(*widest);
            }
        }
    }
    // No lock that keeps a part may be allowed to lose it.
    let plans: HashMap<_, _> = plans.iter().map(|plan| (place(plan.lock_ref), plan)).collect();
    let changed: HashSet<Key<'_>> = changes.iter().map(|change| change.to.key()).collect();
    for ((_, key), reach) in reaches.iter_mut().filter(|((is_added, _), _)| !is_added) {
        let key = (key.0, key.1.as_str(), key.2.as_str());
        for lock_ref in locks {
            let mut parts = lock_ref.record().parts_of(lock_ref.lock());
            let drops =
                || plans.get(&place(lock_ref)).is_some_and(|plan| plan.drops.iter().any(|(part, _)| part.key() == key));
            if !drops() && parts.clone().any(|part| part.key() == key) {
                let widest =
                    if parts.any(|part| changed.contains(&part.key())) { Reach::Listed } else { Reach::Changed };
                *reach = widest.min(*reach);
            }
        }
    }
    reaches
}

fn scope(locks: &[&LockRef]) -> Vec<(String, Vec<usize>)> {
    let mut records: BTreeMap<&str, (usize, BTreeSet<usize>)> = BTreeMap::new();
    for lock_ref in locks {
        let tag = &lines::tag_of(&lock_ref.stored.name)[..SCOPE_DIGITS];
        records.entry(tag).or_insert_with(|| (lock_ref.record().locks.len(), BTreeSet::new())).1.insert(lock_ref.index);
    }
    let listed =
        |all: usize, indexes: BTreeSet<usize>| if indexes.len() == all { Vec::new() } else { Vec::from_iter(indexes) };
    records.into_iter().map(|(tag, (all, indexes))| (tag.to_owned(), listed(all, indexes))).collect()
}
