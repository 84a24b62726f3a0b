use super::lines::{self, Fields, Writer};
use super::names::{abbreviate, expand, lengthen, shorten};
use super::{record_prefix, Damage, Part, PartKind, SharedParts, FORMAT, RECORD_SUFFIX};
use crate::{Digest, Hasher, ShortDigest};
use std::collections::BTreeMap;
use std::sync::Arc;

pub const RECORD_HEADER: &str = "forge-lock";

/// The name of the one lock in a record that seals a project's runner settings instead of a file's tests.
pub const SETTINGS: &str = "[settings]";

/// The tests of one file that were locked together, or one project's settings.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub stack: String,
    /// The project's folder; empty at the root.
    pub project: String,
    /// The test file; empty for settings.
    pub file: String,
    /// The revision of the sealing rules that made the digests.
    pub revision: u32,
    /// A decision that retired an otherwise identical record, so that this one gets a name of its own.
    pub follows: String,
    /// The record that this one is an upgrade of. Decisions go on calling it by that name.
    pub was: String,
    /// The digests of Rust files, which spare the macros parsing one that is unchanged.
    pub sources: Vec<(String, ShortDigest)>,
    /// The files of shared parts that it refers to.
    pub uses: Vec<String>,
    pub parts: Vec<Arc<Part>>,
    /// Indexes into `parts` of those that belong to every lock.
    pub common: Vec<usize>,
    pub locks: Vec<Lock>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    /// The test's name within its file.
    pub name: String,
    /// Indexes into [`Record::parts`], besides the common ones.
    pub parts: Vec<usize>,
    /// How many cases it runs at least; 0 when that is not known without running it.
    pub cases: u32,
    /// The platform, feature or other condition that it runs under; empty when it always runs.
    pub condition: String,
    /// What its stack needs to find it at run time.
    pub selector: String,
}

impl Record {
    pub fn is_settings(&self) -> bool {
        self.file.is_empty()
    }

    /// What decisions call this record, whose file has the name `name`.
    pub fn identity<'a>(&'a self, name: &'a str) -> &'a str {
        match self.was.as_str() {
            "" => name,
            was => was,
        }
    }

    /// How commands and reports name a lock: `file::test`, or `project/[stack settings]`.
    pub fn id(&self, lock: &Lock) -> String {
        match (self.is_settings(), self.project.as_str()) {
            (false, _) => format!("{}::{}", self.file, lock.name),
            (true, "") => format!("[{} settings]", self.stack),
            (true, project) => format!("{project}/[{} settings]", self.stack),
        }
    }

    pub fn parts_of<'a>(&'a self, lock: &'a Lock) -> impl Iterator<Item = &'a Part> + Clone + 'a {
        self.common.iter().chain(&lock.parts).map(|&index| &*self.parts[index])
    }

    /// The digest of everything that `lock` seals.
    #[inline] // Only the binary calls it, so users do not compile it.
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
    #[inline] // Only the binary calls it, so users do not compile it.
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
            out.line(&["uses", lines::tag_of(file), &lines::ranges(&Vec::from_iter(parts.keys().copied()))]);
            order.extend(parts.values());
        }
        let mut previous = [""; PartKind::COUNT];
        for index in listed.into_iter().filter(is_own) {
            let part = &self.parts[index];
            let name = shorten(&part.name, std::mem::replace(&mut previous[part.kind as usize], &part.name));
            Part { name, ..Part::clone(part) }.write(&mut out, &[]);
            order.push(index);
        }
        let mut numbers = vec![0; self.parts.len()];
        order.iter().enumerate().for_each(|(number, index)| numbers[*index] = number);
        let ranges = |indexes: &[usize]| {
            let mut sorted: Vec<usize> = indexes.iter().map(|index| numbers[*index]).collect();
            sorted.sort_unstable();
            lines::ranges(&sorted)
        };
        out.line(&["all", &ranges(&self.common)]);
        let mut previous = "";
        for lock in &self.locks {
            let name = shorten(&lock.name, std::mem::replace(&mut previous, &lock.name));
            let [digest, body, since] = body_of(lock).map_or_else(Default::default, |index| {
                let part = &self.parts[index];
                [part.digest.to_string(), abbreviate(&part.name, &lock.name), lines::number(part.since)]
            });
            let (parts, cases) = (ranges(&others(lock)), lines::number(lock.cases));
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

    /// `shared` gives the file of shared parts with a name, if it can be read.
    pub fn parse(
        name: &str,
        bytes: &[u8],
        shared: &mut dyn FnMut(&str) -> Option<Arc<SharedParts>>,
    ) -> Result<Self, Damage> {
        let (mut record, mut missing) = (Self::default(), None);
        lines::parse(name, bytes, (RECORD_HEADER, FORMAT), &mut |keyword, fields| {
            if keyword != "uses" {
                return if missing.is_some() { Some(()) } else { record.read_line(keyword, fields) };
            }
            let tag = Some(fields.word()).filter(|tag| tag.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
            let file = SharedParts::file_name(tag);
            match shared(&file) {
                Some(list) => record.parts.extend(fields.indexes(list.0.len())?.iter().map(|at| list.0[*at].clone())),
                None => missing = Some(file.clone()),
            }
            record.uses.push(file);
            Some(())
        })?;
        missing.map_or(Ok(record), |file| Err(Damage::Needs(file)))
    }

    fn read_line(&mut self, keyword: &str, fields: &mut Fields<'_>) -> Option<()> {
        match keyword {
            "stack" => self.stack = fields.text()?,
            "project" => self.project = fields.path()?,
            "file" => self.file = fields.path()?,
            "revision" => self.revision = fields.number()?,
            "follows" => self.follows = fields.text()?,
            "was" => self.was = fields.path()?,
            "source" => {
                let digest = fields.short_digest()?;
                self.sources.push((expand(&fields.text()?, &self.file), digest));
            }
            "all" => self.common = fields.indexes(self.parts.len())?,
            "lock" => {
                let name = lengthen(fields.text()?, self.locks.last().map_or("", |lock| &lock.name))?;
                let (digest, body) = (fields.word(), fields.text()?);
                let (mut parts, cases) = (fields.indexes(self.parts.len())?, fields.number()?);
                let (selector, condition, since) = (expand(&fields.text()?, &name), fields.text()?, fields.number()?);
                if !digest.is_empty() {
                    let (file, digest, hint) = (self.file.clone(), ShortDigest::parse(digest)?, String::new());
                    parts.push(self.parts.len());
                    let name = expand(&body, &name);
                    self.parts.push(Arc::new(Part { file, kind: PartKind::Test, name, digest, since, hint }));
                }
                self.locks.push(Lock { name, parts, cases, condition, selector });
            }
            kind => {
                let part = Part::read_rest(self.file.clone(), PartKind::parse(kind)?, fields)?;
                let previous = self.parts.iter().rfind(|other| other.kind == part.kind && other.file == part.file);
                let name = lengthen(part.name, previous.map_or("", |other| &other.name))?;
                self.parts.push(Arc::new(Part { name, ..part }));
            }
        }
        Some(())
    }
}
