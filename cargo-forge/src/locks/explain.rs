//! From breaches to findings: one for each cause, however many tests it touches.

use super::{Breach, Cause, Change, Found};
use crate::error::Exit;
use crate::report::{Finding, Place, count, unified_diff};
use crate::seal::{Excerpt, Part, PartKind};
use forge_lock::store::Damage;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub const UNRECORDED: &str = "lock/unrecorded";
pub const UNREADABLE: &str = "lock/unreadable";

const PUT_BACK: &str = "fix the code instead, and run `cargo forge restore` to put the locked text back; \
    a person can accept the change with `cargo forge approve`";

pub fn explain(breaches: &[Breach]) -> Vec<Finding> {
    explain_causes(breaches).into_iter().map(|(_, finding)| finding).collect()
}

/// Each finding behind its cause, which for a changed part is [`Change::cause`].
pub fn explain_causes(breaches: &[Breach]) -> Vec<(String, Finding)> {
    let mut findings: Vec<(String, Finding)> = Vec::new();
    let mut by_cause: HashMap<String, usize> = HashMap::new();
    for breach in breaches {
        let id = breach.lock_ref.id();
        let mut add = |cause: String, describe: &dyn Fn() -> Finding| {
            let at = *by_cause.entry(cause).or_insert_with_key(|cause| {
                findings.push((cause.clone(), describe()));
                findings.len() - 1
            });
            if findings[at].1.tests.last() != Some(&id) {
                findings[at].1.tests.push(id.clone());
            }
        };
        match &breach.cause {
            Cause::Missing if breach.present.as_ref().is_some_and(|now| now.seal.tests.is_empty()) => {
                add(format!("emptied\0{}", breach.lock_ref.record().file), &|| emptied(breach));
            }
            Cause::Missing => add(format!("missing\0{id}"), &|| missing(breach)),
            Cause::Unsealable(error) => add(format!("error\0{error}"), &|| {
                let remedy = error.remedy.as_deref().unwrap_or("mend the file");
                Finding { exit: Exit::CannotJudge, rule: UNREADABLE.into(), ..Finding::from(error.clone()) }
                    .note("a lock that cannot be read is never taken to hold")
                    .remedy(format!("{remedy}, or run `cargo forge restore`"))
            }),
            Cause::Changed(changes) => {
                for change in changes {
                    add(change.cause(), &|| changed(breach, change));
                }
            }
            Cause::Other(finding) => add(format!("other\0{}", finding.title), &|| Finding::clone(finding)),
        }
    }
    findings
}

const MOVED: &str = "run `cargo forge restore` to put it back; a person can accept a rewrite with `cargo forge approve`, \
    or release it with `cargo forge unlock`";

fn missing(breach: &Breach) -> Finding {
    let title = format!("locked test `{}` is gone, or no longer runs", breach.lock_ref.lock().name);
    Finding { diff: diff(breach.locked_test.as_deref(), None), ..Finding::new("lock/missing", Exit::Tampered, title) }
        .at(Place::file(&breach.lock_ref.record().file))
        .remedy(MOVED)
}

/// A missing test beside the one that seems to have taken its place.
pub fn explain_move(breach: &Breach, found: &Found) -> Finding {
    let now =
        found.sealed.test(&found.name).and_then(|test| test.parts.iter().find(|part| part.kind == PartKind::Test));
    let title = format!("locked test `{}` is now `{}::{}`", breach.lock_ref.id(), found.sealed.file, found.name);
    let finding = Finding::new("lock/moved", Exit::Tampered, title).about(breach.lock_ref.id());
    let note = if found.followed.is_some() {
        "it asks no less than it did"
    } else {
        "it is sealed anew, with its present support and surroundings"
    };
    let diff = breach.locked_test.as_deref().and_then(|locked| diff(Some(locked), now.map(|part| &**part)));
    Finding { diff, ..finding.note(note) }
}

/// The breaches that `lock` can follow, which are not tampering. `found` is by id.
pub fn explain_followed(breaches: &[Breach], found: &HashMap<String, Found>) -> Vec<Finding> {
    let (gone, changed): (Vec<Breach>, Vec<Breach>) =
        breaches.iter().cloned().partition(|it| matches!(it.cause, Cause::Missing));
    let mut by_file: BTreeMap<(&str, &str), Vec<&Breach>> = BTreeMap::new();
    gone.iter().for_each(|it| {
        by_file.entry((&it.lock_ref.record().file, &found[&it.lock_ref.id()].sealed.file)).or_default().push(it)
    });
    let moved = by_file.into_iter().map(|((old, new), breaches)| match breaches[..] {
        [only] => Finding { notes: Vec::new(), ..explain_move(only, &found[&only.lock_ref.id()]).at(Place::file(new)) },
        _ => {
            let title =
                format!("{} of {old} are now under other names or in {new}", count(breaches.len(), "locked test"));
            Finding {
                tests: breaches.iter().map(|it| it.lock_ref.id()).collect(),
                ..Finding::warning("", title).at(Place::file(new))
            }
        }
    });
    let unrecorded = |Finding { title, place, tests, diff, .. }: Finding| {
        let reasons = tests.iter().filter_map(|id| found[id].followed.as_ref()).flat_map(|it| &it.reasons);
        let reasons = Vec::from_iter(BTreeSet::from_iter(reasons).into_iter().map(|reason| reason.as_str()));
        let finding = Finding::new(UNRECORDED, Exit::Failing, title)
            .note(format!("it asks no less than it did: {}", reasons.join("; ")))
            .remedy("run `cargo forge lock`, which records that and needs no person");
        Finding { place: place.map(|place| place.labelled("")), tests, diff, ..finding }
    };
    explain(&changed).into_iter().chain(moved).map(unrecorded).collect()
}

fn emptied(breach: &Breach) -> Finding {
    let file = &breach.lock_ref.record().file;
    let title = format!("{file} is gone, or its locked tests no longer run");
    Finding::new("lock/missing", Exit::Tampered, title).at(Place::file(file)).remedy(MOVED)
}

fn changed(breach: &Breach, change: &Change) -> Finding {
    let named = |what: &str| match change.name.as_str() {
        "" => format!("{what} {}", change.file),
        name => format!("{what} `{name}`"),
    };
    let subject = match change.kind {
        PartKind::Test => format!("locked test `{}`", breach.lock_ref.lock().name),
        PartKind::Surroundings => named("enclosing code"),
        PartKind::Support => named("test support"),
        PartKind::Binding => named("name binding"),
        PartKind::Data => named("test data"),
        PartKind::Ambient => named("ambient test code"),
        PartKind::Setting => named("runner setting"),
        PartKind::Adapter => named("the adapter"),
        PartKind::Placement => named("the test's placement"),
    };
    let (verb, label) = match (change.locked, &change.now) {
        (None, _) if change.is_only_use => ("is now used", "locked tests did not use this before"),
        (_, None) if change.is_only_use => ("is no longer used", ""),
        (None, _) => ("was added", "new, and it affects locked tests"),
        (_, None) => ("was removed", ""),
        _ => ("was changed", "differs from the locked text"),
    };
    let rule = format!("lock/{}", change.kind.as_str());
    let mut finding = Finding::new(rule, Exit::Tampered, format!("{subject} {verb}")).remedy(PUT_BACK);
    if [&change.before, &change.now].into_iter().flatten().any(|part| part.is_doubtful) {
        finding =
            finding.note("if it is part of the program, list it under `implementation` in the [seal] table of config");
    }
    if change.is_private {
        return finding.at(Place::file(&change.file)).note("its text is not shown, since the file may hold secrets");
    }
    finding.place = (!change.file.is_empty()).then(|| match change.now.as_deref().map(|part| &part.excerpt) {
        Some(Excerpt::Source { text, range }) => {
            let locked = change.before.as_deref().and_then(shown);
            Place::in_text(&change.file, text, first_new_line(text, range, locked.as_deref())).labelled(label)
        }
        _ => Place::file(&change.file),
    });
    if change.locked.is_some() && change.before.is_none() {
        return finding.note("the locked text cannot be found here, so there is no diff");
    }
    let is_untouched = change.is_only_use && change.now.is_none();
    Finding { diff: diff(change.before.as_deref(), change.now.as_deref()).filter(|_| !is_untouched), ..finding }
}

/// The offset of the first line of a part that the locked text does not have, or of its start.
fn first_new_line(text: &str, range: &std::ops::Range<usize>, locked: Option<&str>) -> usize {
    let known: std::collections::HashSet<&str> = locked.unwrap_or("").lines().map(str::trim).collect();
    let mut offset = range.start;
    for line in text.get(range.clone()).unwrap_or("").split_inclusive('\n') {
        if !line.trim().is_empty() && !known.contains(line.trim()) {
            return offset;
        }
        offset += line.len();
    }
    range.start
}

/// A part's text for people, in whole lines. `None` for binary data.
pub(super) fn shown(part: &Part) -> Option<String> {
    match &part.excerpt {
        Excerpt::Source { text, range } => {
            let before = text.get(..range.start)?;
            let indent = &before[before.trim_end_matches([' ', '\t']).len()..];
            Some(format!("{indent}{}", text.get(range.clone())?))
        }
        Excerpt::Fact(fact) => Some(fact.clone()),
        Excerpt::File(bytes) => std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map(str::to_owned),
    }
}

fn diff(before: Option<&Part>, now: Option<&Part>) -> Option<String> {
    let of = |show: fn(&Part) -> Option<String>| {
        let text = |part: Option<&Part>| part.map_or(Some(String::new()), show);
        Some(unified_diff(&text(before)?, &text(now)?)).filter(|diff| !diff.is_empty())
    };
    // Where the cause lies outside the part's own lines, as an import's new path does, the file shows it.
    of(all_shown).or_else(|| {
        of(|part| if let Excerpt::Source { text, .. } = &part.excerpt { Some(text.to_string()) } else { None })
    })
}

/// Every line that the part's digest covers, in order.
fn all_shown(part: &Part) -> Option<String> {
    let Excerpt::Source { text, range } = &part.excerpt else { return shown(part) };
    let mut ranges: Vec<_> = part.also_shown.iter().chain([range]).collect();
    ranges.sort_by_key(|range| range.start);
    let piece = |range: &&std::ops::Range<usize>| {
        shown(&Part { excerpt: Excerpt::Source { text: text.clone(), range: (*range).clone() }, ..part.clone() })
    };
    let pieces: Vec<String> = ranges.iter().filter_map(piece).filter(|piece| !piece.trim().is_empty()).collect();
    Some(pieces.iter().map(|piece| piece.trim_start_matches('\n').trim_end()).collect::<Vec<_>>().join("\n"))
}

pub fn explain_damage<'a>(damaged: &'a [(String, Damage)]) -> Vec<Finding> {
    let newer = damaged.iter().filter(|(_, damage)| matches!(damage, Damage::Newer { .. })).count();
    let describe = |(path, damage): &(String, Damage)| {
        let (exit, remedy) = match damage {
            Damage::Newer { .. } => (Exit::CannotJudge, "upgrade cargo-forge to the release that wrote it"),
            Damage::Edited => (Exit::Tampered, "run `cargo forge restore`; store files are never edited"),
            Damage::Unreadable(_) => (Exit::CannotJudge, "make the file readable"),
            Damage::ConflictMarkers { .. } => (
                Exit::CannotJudge,
                "keep the files of both sides unedited: `cargo forge restore`, or `git checkout` it",
            ),
            _ => (Exit::CannotJudge, "run `cargo forge restore`, or take the file from git history"),
        };
        let finding =
            Finding::new("store/damaged", exit, format!("{path} {damage}")).at(Place::file(path)).remedy(remedy);
        if newer > 1 { finding.note(format!("{} are newer", count(newer, "store file"))) } else { finding }
    };
    // One file of shared parts is one fault, however many records need it.
    let mut named: HashSet<&str> = damaged.iter().map(|(path, _)| crate::paths::file_name(path)).collect();
    let is_news =
        |(_, damage): &&'a (String, Damage)| if let Damage::Needs(name) = damage { named.insert(name) } else { true };
    damaged.iter().filter(is_news).map(describe).collect()
}
