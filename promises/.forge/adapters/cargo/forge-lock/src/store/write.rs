//! Writing store files. Only the binary does, so users do not compile this.

use super::decision::{DECISION_HEADER, REACHES};
use super::names::expand;
use super::part::PARTS_HEADER;
use super::{lines, record_prefix, Decision, Lock, Part, PartKind, Record, Replacement, SharedParts};
use super::{FORMAT, RECORD_HEADER, RECORD_SUFFIX};
use crate::{Digest, Hasher};
use std::collections::BTreeMap;

pub struct Writer(String);

impl Writer {
    pub fn new(header: &str) -> Self {
        Self(format!("{header} {FORMAT}\n"))
    }

    pub fn line(&mut self, fields: &[&str]) {
        // Editors trim trailing tabs, so empty fields at the end are left out.
        let used = fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
        for (index, field) in fields[..used].iter().enumerate() {
            if index > 0 {
                self.0.push('\t');
            }
            for c in field.chars() {
                match c {
                    '\\' => self.0.push_str("\\\\"),
                    c if c.is_control() => self.0.push_str(&format!("\\{:02x}", u32::from(c))),
                    c => self.0.push(c),
                }
            }
        }
        self.0.push('\n');
    }

    pub fn finish(self) -> String {
        self.0 + "end\n"
    }
}

/// A number as a field, which is empty for 0.
fn number(number: u32) -> String {
    match number {
        0 => String::new(),
        number => number.to_string(),
    }
}

/// Sorted indexes, counted from 1, as in `1-4,7`.
pub fn ranges(indexes: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{}-{}", first + 1, last + 1),
        _ => (run[0] + 1).to_string(),
    };
    indexes.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

/// `name` as `12^middle^5`, where that stands for the first 12 and the last 5 bytes of `previous` around the middle.
/// It cuts only between words, so that a test's own name can still be searched for.
fn shorten(name: &str, previous: &str) -> String {
    const LEAST_SAVING: usize = 8;
    let is_joint = |at: usize| matches!(name.as_bytes()[at], b' ' | b':' | b'.' | b'#');
    let same = name.bytes().zip(previous.bytes()).take_while(|(a, b)| a == b).count();
    let start = (0..same).rfind(|at| is_joint(*at)).map_or(0, |at| at + 1);
    let same = name[start..].bytes().rev().zip(previous.bytes().rev()).take_while(|(a, b)| a == b).count();
    let end = (name.len() - same..name.len()).find(|at| is_joint(*at)).unwrap_or(name.len());
    let count = |bytes: usize| if bytes == 0 { String::new() } else { bytes.to_string() };
    match start + name.len() - end >= LEAST_SAVING || name.contains('^') {
        true => format!("{}^{}^{}", count(start), &name[start..end], count(name.len() - end)),
        false => name.to_owned(),
    }
}

/// `text` with `*` in place of `name`, or `%` in place of that with dots for `::`, or else whole behind `=`.
fn abbreviate(text: &str, name: &str) -> String {
    let forms = [text.replacen(name, "*", 1), text.replacen(&name.replace("::", "."), "%", 1), format!("={text}")];
    forms.into_iter().filter(|form| expand(form, name) == text).min_by_key(String::len).unwrap_or_default()
}

impl Part {
    /// Writes it behind `first`, which is a keyword and any fields of its own.
    fn write(&self, out: &mut Writer, first: &[&str]) {
        let (digest, since) = (self.digest.to_string(), number(self.since));
        out.line(&[first, &[self.kind.as_str(), &digest, &self.name, &self.hint, &since]].concat());
    }
}

impl SharedParts {
    /// The file's name and its text.
    pub fn render(&self) -> (String, String) {
        let mut out = Writer::new(PARTS_HEADER);
        for parts in self.0.chunk_by(|a, b| a.file == b.file) {
            match parts {
                [part] => part.write(&mut out, &["at", &part.file]),
                _ => {
                    out.line(&["file", &parts[0].file]);
                    parts.iter().for_each(|part| part.write(&mut out, &["part"]));
                }
            }
        }
        let text = out.finish();
        (Self::file_name(&lines::content_tag(&text)), text)
    }
}

impl Record {
    /// The digest of everything that `lock` seals.
    pub fn digest(&self, lock: &Lock) -> Digest {
        let mut parts: Vec<&Part> = self.parts_of(lock).collect();
        parts.sort_unstable();
        let mut hasher = Hasher::new();
        for part in parts {
            hasher.field(part.kind.as_str()).field(&part.file).field(&part.name).field(part.digest.to_bytes());
        }
        hasher.finish()
    }

    /// The file's name and its text. `place` gives the file and the index of each part outside the test file.
    pub fn render<'a>(&self, place: impl Fn(&Part) -> (&'a str, usize)) -> (String, String) {
        let mut out = Writer::new(RECORD_HEADER);
        for (key, value) in [("stack", &self.stack), ("project", &self.project), ("file", &self.file)] {
            out.line(&[key, value]);
        }
        out.line(&["revision", &self.revision.to_string()]);
        for (key, value) in [("follows", &self.follows), ("was", &self.was)] {
            if !value.is_empty() {
                out.line(&[key, value]);
            }
        }
        for (path, digest) in &self.sources {
            out.line(&["source", &digest.to_string(), &abbreviate(path, &self.file)]);
        }

        // A test's body goes on the test's own line. All other parts are numbered in the order that they are written in.
        let is_own = |index: &usize| self.parts[*index].file == self.file;
        let body_of = |lock: &Lock| {
            lock.parts.iter().copied().find(|index| is_own(index) && self.parts[*index].kind == PartKind::Test)
        };
        let others = |lock: &'_ Lock| {
            let body = body_of(lock);
            lock.parts.iter().copied().filter(|index| Some(*index) != body).collect::<Vec<_>>()
        };
        let mut listed: Vec<usize> = self.common.iter().copied().chain(self.locks.iter().flat_map(others)).collect();
        listed.sort_unstable();
        listed.dedup();
        let mut shared: BTreeMap<&str, BTreeMap<usize, usize>> = BTreeMap::new();
        for index in listed.iter().filter(|index| !is_own(index)) {
            let (file, at) = place(&self.parts[*index]);
            shared.entry(file).or_default().insert(at, *index);
        }
        let mut order: Vec<usize> = Vec::new();
        for (file, parts) in shared {
            out.line(&["uses", lines::tag_of(file), &ranges(&Vec::from_iter(parts.keys().copied()))]);
            order.extend(parts.values());
        }
        let mut previous = [""; PartKind::Placement as usize + 1];
        for index in listed.into_iter().filter(is_own) {
            let part = &self.parts[index];
            let name = shorten(&part.name, std::mem::replace(&mut previous[part.kind as usize], &part.name));
            Part { name, ..Part::clone(part) }.write(&mut out, &[]);
            order.push(index);
        }
        let mut numbers = vec![0; self.parts.len()];
        order.iter().enumerate().for_each(|(place, index)| numbers[*index] = place);
        let numbered = |indexes: &[usize]| {
            let mut sorted: Vec<usize> = indexes.iter().map(|index| numbers[*index]).collect();
            sorted.sort_unstable();
            ranges(&sorted)
        };
        out.line(&["all", &numbered(&self.common)]);
        let mut previous = "";
        for lock in &self.locks {
            let name = shorten(&lock.name, std::mem::replace(&mut previous, &lock.name));
            let [digest, body, since] = body_of(lock).map_or_else(Default::default, |index| {
                let part = &self.parts[index];
                [part.digest.to_string(), abbreviate(&part.name, &lock.name), number(part.since)]
            });
            let (parts, cases) = (numbered(&others(lock)), number(lock.cases));
            let selector = abbreviate(&lock.selector, &lock.name);
            out.line(&["lock", &name, &digest, &body, &parts, &cases, &selector, &lock.condition, &since]);
        }
        let text = out.finish();
        let prefix = match self.is_settings() {
            true => record_prefix(format!("{}/{}/settings", self.project, self.stack).trim_start_matches('/')),
            false => record_prefix(&self.file),
        };
        (format!("{prefix}{}{RECORD_SUFFIX}", lines::content_tag(&text)), text)
    }
}

impl Decision {
    /// Every part that it changes, adds or drops.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let amended = self.amendments.iter().flat_map(|amendment| amendment.adds.iter().chain(&amendment.drops));
        self.changes.iter().map(|change| &change.to).chain(amended.map(|(part, _)| part))
    }

    /// The file's name and its text.
    pub fn render(&self) -> (String, String) {
        let mut out = Writer::new(DECISION_HEADER);
        out.line(&["kind", self.kind.as_str()]);
        out.line(&["step", &self.step.to_string()]);
        if !self.id.is_empty() {
            out.line(&["id", &self.id, &self.after.join(" ")]);
        }
        out.line(&["reason", &self.reason]);
        for subject in &self.subjects {
            out.line(&["lock", &subject.test, "", &subject.record]);
            if let Some(next) = &subject.successor {
                out.line(&["becomes", &next.test, "", &next.record]);
            }
        }
        for Replacement { to, from, shown } in &self.changes {
            let [before, after] = shown.map(|text| text.map_or_else(String::new, |digest| digest.to_string()));
            to.write(&mut out, &["change", &from.to_string(), &before, &after, &to.file]);
        }
        for amendment in &self.amendments {
            let scope = |(record, locks): &(String, Vec<usize>)| format!("{record} {}", ranges(locks));
            let scopes: Vec<String> = amendment.locks.iter().map(scope).collect();
            out.line(&["for"].into_iter().chain(scopes.iter().map(|scope| scope.trim_end())).collect::<Vec<_>>());
            for (keyword, parts) in [("add", &amendment.adds), ("drop", &amendment.drops)] {
                for (part, reach) in parts {
                    part.write(&mut out, &[keyword, REACHES[*reach as usize].1, &part.file]);
                }
            }
            if let Some(run) = &amendment.run {
                out.line(&["run", &number(run.cases), &run.selector, &run.condition]);
            }
        }
        for (fingerprint, summary) in &self.waivers {
            out.line(&["finding", &fingerprint.to_string(), summary]);
        }
        let text = out.finish();
        (self.file_name(&text), text)
    }
}
