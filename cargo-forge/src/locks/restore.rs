//! Putting locked text back while keeping every other edit.
//!
//! It needs no knowledge of any language: it starts from the files as they were locked, and takes back as much of the
//! present text as the locks allow.

use super::{Breach, Cause, Held, Texts, judge};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::{Excerpt, Part};
use crate::tree::Tree;
use forge_lock::store::{Observed, Probe};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

type Files = BTreeMap<String, Option<Vec<u8>>>;

/// The edits that make `locks` hold again in `tree`, as far as the kept texts allow.
pub fn plan(tree: &Tree, locks: &[Held], texts: &Texts) -> Result<Vec<Edit>> {
    let mut planned = Files::new();
    let broken = judge(tree, locks, texts)?;
    for group in broken.chunk_by(|a, b| Arc::ptr_eq(&a.held.stored, &b.held.stored)) {
        let tree = tree.edited(edits(&planned));
        let locks: Vec<Held> =
            locks.iter().filter(|held| Arc::ptr_eq(&held.stored, &group[0].held.stored)).cloned().collect();
        let breaches = judge(&tree, &locks, texts)?;
        if !breaches.is_empty() {
            planned.extend(mend(&tree, &locks, &breaches, texts));
        }
    }
    Ok(edits(&planned).collect())
}

fn edits(files: &Files) -> impl Iterator<Item = Edit> {
    files.iter().map(|(path, content)| Edit { path: path.clone(), content: content.clone() })
}

fn mend(tree: &Tree, locks: &[Held], breaches: &[Breach], texts: &Texts) -> Files {
    let holds = |files: &Files| judge(&tree.edited(edits(files)), locks, texts).is_ok_and(|left| left.is_empty());
    let mut files = as_locked(tree, &locks[0], texts);
    if !holds(&files) {
        return Files::new();
    }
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
    files
}

/// Offers all of `items` to `keep`, and where it refuses, each half.
fn keep_what_holds<T>(items: &[T], keep: &mut dyn FnMut(&[T]) -> bool) {
    if !items.is_empty() && !keep(items) && items.len() > 1 {
        let (first, second) = items.split_at(items.len() / 2);
        keep_what_holds(first, keep);
        keep_what_holds(second, keep);
    }
}

/// The locked content of each file that differs from what the record saw.
fn as_locked(tree: &Tree, held: &Held, texts: &Texts) -> Files {
    let mut files = Files::new();
    for input in held.record().inputs.iter().filter(|input| !tree.confirms(input)) {
        let mut remove_new = |now: Result<Arc<[String]>>, before: &[String]| {
            let now = now.unwrap_or_default();
            files
                .extend(now.iter().filter(|file| before.binary_search(file).is_err()).map(|file| (file.clone(), None)));
        };
        match (&input.probe, input.observed) {
            (Probe::Content(path), Observed::Bytes(digest)) => {
                files.extend(texts.get(digest).map(|text| (path.clone(), Some(text))))
            }
            (Probe::Kind(path), Observed::Absent) if tree.is_dir(path) => remove_new(tree.list(path, "**"), &[]),
            (Probe::Content(path) | Probe::Kind(path), Observed::Absent) => drop(files.insert(path.clone(), None)),
            (Probe::Listing { dir, glob }, observed) => {
                if let Some(before) = texts.listing(observed) {
                    remove_new(tree.list(dir, glob), &before);
                }
            }
            _ => {}
        }
    }
    files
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
        let own_name = breach.held.lock().name.rsplit(['>', ':', '#', '/']).next().unwrap_or("").trim();
        let found = match &breach.cause {
            Cause::Changed(changes) => changes
                .iter()
                .map(|change| Span { locked: lines(&change.before), present: lines(&change.now), vanished: false })
                .collect(),
            Cause::Missing => {
                vec![Span { locked: lines(&breach.locked_test), present: None, vanished: !present.contains(own_name) }]
            }
            Cause::Unsealable(_) => vec![Span { locked: lines(&breach.locked_test), present: None, vanished: false }],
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
