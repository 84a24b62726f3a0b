use super::lines::{self, Fields};
use super::names::{expand, lengthen};
use super::{Damage, Part, PartKind, SharedParts, FORMAT};
use crate::ShortDigest;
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
