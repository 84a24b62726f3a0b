//! Putting locked text back while keeping every other edit.
//!
//! It needs no knowledge of any language: it starts from the files as they were locked, and takes back as much of the
//! present text as the locks allow.

use super::texts::Version;
use super::{Breach, Cause, LockRef, Sealed, Texts, explain, holds, judge, newly_broken};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::{Excerpt, Part, PartKind};
use crate::tree::{Probe, Trace, Tree};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

type Files = BTreeMap<String, Option<Vec<u8>>>;

/// The edits that make `selected` hold again in `tree`, as far as their text can be found, each with whether the locked
/// file was executable. None of them breaks another of `all` the locks, or takes a new test away.
pub fn plan(tree: &Tree, selected: &[LockRef], all: &[LockRef], texts: &Texts) -> Result<Vec<(Edit, bool)>> {
    let (mut planned, mut executable) = (Files::new(), BTreeSet::new());
    let is_ours = |breach: &Breach| !matches!(breach.cause, Cause::Other(_));
    let judged = judge(tree, selected, texts)?;
    for group in
        judged.chunk_by(|a, b| Arc::ptr_eq(&a.lock_ref.stored, &b.lock_ref.stored)).filter(|it| it.iter().all(is_ours))
    {
        let edited = tree.edited(edits(&planned));
        let locks: Vec<LockRef> = selected
            .iter()
            .filter(|lock_ref| Arc::ptr_eq(&lock_ref.stored, &group[0].lock_ref.stored))
            .cloned()
            .collect();
        let breaches = judge(&edited, &locks, texts)?;
        let Some((version, files)) = as_locked(tree, &edited, &locks, &breaches, texts) else { continue };
        let files = mend(&edited, &locks, &breaches, texts, files);
        let mended = edited.edited(edits(&files));
        let shares_a_file =
            |lock_ref: &&LockRef| lock_ref.record().parts.iter().any(|part| files.contains_key(&part.file));
        let others: Vec<LockRef> = all.iter().filter(shares_a_file).cloned().collect();
        if holds(&mended, &others, texts) || newly_broken(&edited, &mended, &others, texts)?.is_empty() {
            executable.extend(files.keys().filter(|path| texts.is_executable(&version, path)).cloned());
            planned.extend(files);
        }
    }
    Ok(edits(&planned).map(|edit| (edit.clone(), executable.contains(&edit.path))).collect())
}

fn edits(files: &Files) -> impl Iterator<Item = Edit> {
    files.iter().map(|(path, content)| Edit { path: path.clone(), content: content.clone() })
}

/// Takes back from the locked `files` as much of the present text as the locks allow.
fn mend(tree: &Tree, locks: &[LockRef], breaches: &[Breach], texts: &Texts, mut files: Files) -> Files {
    let holds = |files: &Files| holds(&tree.edited(edits(files)), locks, texts);
    let paths: Vec<String> = files.keys().cloned().collect();
    keep_what_holds(&paths, &mut |paths| {
        let mut fewer = files.clone();
        fewer.retain(|path, _| !paths.contains(path));
        holds(&fewer).then(|| files = fewer).is_some()
    });
    for (path, locked) in files.clone() {
        let Ok(Some(present)) = tree.bytes(&path) else { continue };
        let mut accept = |content: Vec<u8>| {
            let mut candidate = files.clone();
            candidate.insert(path.clone(), Some(content));
            holds(&candidate).then(|| files = candidate).is_some()
        };
        let versions = Versions::new(locked.as_deref().unwrap_or_default(), &present);
        let spans = spans(breaches, &path, &present);
        if spans.is_empty() || !accept(versions.spliced(&spans)) {
            if locked.is_none() {
                continue;
            }
            let (suspect, innocent): (Vec<usize>, Vec<usize>) =
                (0..versions.hunks.len()).partition(|at| versions.touches(*at, &spans));
            let mut kept = vec![false; versions.hunks.len()];
            for hunks in [innocent, suspect] {
                keep_what_holds(&hunks, &mut |hunks| {
                    let mut more = kept.clone();
                    hunks.iter().for_each(|at| more[*at] = true);
                    accept(versions.merged(&more)).then(|| kept = more).is_some()
                });
            }
        }
    }
    for (path, text) in lost_tests(tree, &files, breaches) {
        files.entry(path).or_default().get_or_insert_default().extend(format!("\n\n{text}\n").bytes());
    }
    if lost_tests(tree, &files, breaches).is_empty() && holds(&files) { files } else { Files::new() }
}

/// The file and the text of each test without a lock that `files` take away, other than a locked one under a new name.
fn lost_tests(tree: &Tree, files: &Files, breaches: &[Breach]) -> Vec<(String, String)> {
    let (after, mut lost) = (tree.edited(edits(files)), Vec::new());
    let Ok(project) = super::Project::of(breaches[0].lock_ref.record()) else { return lost };
    let missing: Vec<String> =
        breaches.iter().filter_map(|breach| explain::shown(breach.locked_test.as_deref()?)).collect();
    for path in files.keys().filter(|path| project.stack.claims(tree, &project.dir, path).unwrap_or(false)) {
        let [Ok(before), Ok(after)] = [tree, &after].map(|tree| Sealed::new(tree, &project, path)) else { continue };
        for test in before.seal.tests.iter().filter(|test| after.test(&test.name).is_none()) {
            let body = test.parts.iter().find(|part| part.kind == PartKind::Test).and_then(|part| explain::shown(part));
            let is_new = |body: &String| missing.iter().all(|locked| strsim::sorensen_dice(locked, body) <= 0.8);
            // Renaming a group renames its tests, whose text stays.
            let is_kept = |body: &String| {
                files[path].as_deref().is_some_and(|text| {
                    String::from_utf8_lossy(text).replace('\r', "").contains(body.trim())
                        && body.starts_with([' ', '\t'])
                })
            };
            lost.extend(body.filter(|body| is_new(body) && !is_kept(body)).map(|body| (path.clone(), body)));
        }
    }
    lost
}

/// Offers all of `items` to `keep`, and where it refuses, each half.
fn keep_what_holds<T>(items: &[T], keep: &mut dyn FnMut(&[T]) -> bool) {
    if !items.is_empty() && !keep(items) && items.len() > 1 {
        let (first, second) = items.split_at(items.len() / 2);
        keep_what_holds(first, keep);
        keep_what_holds(second, keep);
    }
}

/// A version in which the locks held, and what it has in place of each file that they depend on and `tree` has changed.
fn as_locked(
    on_disk: &Tree,
    tree: &Tree,
    locks: &[LockRef],
    breaches: &[Breach],
    texts: &Texts,
) -> Option<(Arc<Version>, Files)> {
    let (stored, broken) = (&locks[0].stored, breaches.iter().flat_map(Breach::files).collect::<Vec<_>>());
    let recorded = (stored.is_outdated() && !breaches.is_empty()).then(|| texts.as_recorded(on_disk, stored)).flatten();
    let present = breaches.first()?.present.as_ref().map(|sealed| &sealed.trace);
    recorded.into_iter().chain(texts.candidates(on_disk, &broken)).find_map(|version| {
        let before = texts.seal(&version, stored)?;
        let mut paths: BTreeSet<String> = BTreeSet::new();
        for input in Trace::inputs(present.into_iter().chain([&before.trace])) {
            let below = |dir: &str, glob: &str| {
                [tree, &version.tree].map(|tree| tree.without_ignored().list(dir, glob).unwrap_or_default())
            };
            let listings = match &input.probe {
                _ if tree.confirms(input) && version.tree.confirms(input) => continue,
                Probe::Listing { dir, glob } => below(dir, glob),
                Probe::Kind(path) if tree.is_dir(path) || version.tree.is_dir(path) => below(path, "**"),
                _ => [Arc::from([input.path().to_owned()]), Arc::default()],
            };
            paths.extend(listings.iter().flat_map(|files| files.iter().cloned()));
        }
        let differing = |path: String| {
            let locked = version.tree.bytes(&path).ok()?;
            (tree.bytes(&path).ok() != Some(locked.clone())).then(|| (path, locked.map(|bytes| bytes.to_vec())))
        };
        let all: Files = paths.into_iter().filter_map(differing).collect();
        // In a merge, no one version may have both this lock's test and the other side's approved changes.
        let few: Files = all.clone().into_iter().filter(|(path, _)| broken.contains(&path.as_str())).collect();
        [all, few]
            .into_iter()
            .find(|files| holds(&tree.edited(edits(files)), locks, texts))
            .map(|files| (version, files))
    })
}

/// The lines of a broken part in the locked file and in the present one.
#[derive(Clone, PartialEq, Eq)]
struct Span {
    locked: Option<Range<usize>>,
    present: Option<Range<usize>>,
    /// Nothing like it is left in the file, so its locked lines can simply be put back.
    vanished: bool,
}

fn spans(breaches: &[Breach], path: &str, present: &[u8]) -> Vec<Span> {
    let lines =
        |part: &Option<Arc<Part>>| match part.as_deref().filter(|part| part.file == path).map(|part| &part.excerpt) {
            Some(Excerpt::Source { text, range }) => {
                let first = text.get(..range.start)?.matches('\n').count();
                Some(first..first + text.get(range.clone())?.lines().count())
            }
            _ => None,
        };
    let present = String::from_utf8_lossy(present);
    let mut spans = Vec::new();
    for breach in breaches {
        let own_name = breach.lock_ref.lock().name.rsplit(['>', ':', '#', '/']).next().unwrap_or("").trim();
        let found = match &breach.cause {
            Cause::Changed(changes) => changes
                .iter()
                .map(|change| Span { locked: lines(&change.before), present: lines(&change.now), vanished: false })
                .collect(),
            Cause::Missing => {
                vec![Span { locked: lines(&breach.locked_test), present: None, vanished: !present.contains(own_name) }]
            }
            Cause::Unsealable(_) => vec![Span { locked: lines(&breach.locked_test), present: None, vanished: false }],
            Cause::Other(_) => Vec::new(),
        };
        for span in found {
            if (span.locked.is_some() || span.present.is_some()) && !spans.contains(&span) {
                spans.push(span);
            }
        }
    }
    spans
}

/// Two versions of a file, by line.
struct Versions<'a> {
    locked: Vec<&'a [u8]>,
    present: Vec<&'a [u8]>,
    hunks: Vec<DiffOp>,
}

impl<'a> Versions<'a> {
    fn new(locked: &'a [u8], present: &'a [u8]) -> Self {
        let lines = |text: &'a [u8]| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>();
        let (locked, present) = (lines(locked), lines(present));
        let bare = |lines: &[&'a [u8]]| lines.iter().map(|line| without_ending(line)).collect::<Vec<_>>();
        let mut hunks = capture_diff_slices(Algorithm::Patience, &bare(&locked), &bare(&present));
        hunks.retain(|hunk| !matches!(hunk, DiffOp::Equal { .. }));
        Self { locked, present, hunks }
    }

    fn touches(&self, hunk: usize, spans: &[Span]) -> bool {
        let meets = |span: &Option<Range<usize>>, lines: Range<usize>| {
            span.as_ref().is_some_and(|span| span.start <= lines.end && lines.start <= span.end)
        };
        let hunk = &self.hunks[hunk];
        spans.iter().any(|span| meets(&span.locked, hunk.old_range()) || meets(&span.present, hunk.new_range()))
    }

    /// The present text with the locked lines in place of each hunk that is not `kept`.
    fn merged(&self, kept: &[bool]) -> Vec<u8> {
        let reverted = self.hunks.iter().zip(kept).filter(|(_, kept)| !**kept);
        self.replaced(reverted.map(|(hunk, _)| (hunk.new_range(), hunk.old_range())).collect())
    }

    /// The present text with each broken part swapped for its locked lines.
    fn spliced(&self, spans: &[Span]) -> Vec<u8> {
        let replacement = |span: &Span| {
            let locked = span.locked.clone().unwrap_or(0..0);
            let Some(present) = span.present.clone() else {
                let hunk = self.hunks.iter().find(|hunk| span.vanished && hunk.old_range().end > locked.start)?;
                let at = hunk.new_range().start.saturating_sub(hunk.old_range().start.saturating_sub(locked.start));
                return Some((at..at, locked));
            };
            Some((present, locked))
        };
        self.replaced(spans.iter().filter_map(replacement).collect())
    }

    fn replaced(&self, mut replacements: Vec<(Range<usize>, Range<usize>)>) -> Vec<u8> {
        replacements.sort_by_key(|(present, locked)| (present.start, std::cmp::Reverse(present.end), locked.start));
        let ending: &[u8] =
            if self.present.first().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        let (mut text, mut next) = (Vec::new(), 0);
        for (present, locked) in replacements {
            let (Some(before), Some(locked)) = (self.present.get(next..present.start), self.locked.get(locked)) else {
                continue;
            };
            text.extend(before.concat());
            for line in locked {
                if text.last().is_some_and(|last| *last != b'\n') {
                    text.extend(ending);
                }
                text.extend([without_ending(line), ending].concat());
            }
            next = present.end;
        }
        text.extend(self.present.get(next..).unwrap_or_default().concat());
        text
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line)
}
