use super::lines::{self, Fields, Writer};
use super::{record_prefix, Damage, RECORD_SUFFIX};
use crate::{Digest, Hasher};

const HEADER: &str = "forge-lock";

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
    pub scheme: u32,
    /// A decision that retired an otherwise identical record, so that this one gets a name of its own.
    pub follows: String,
    /// Everything that sealing looked at. While all of it is unchanged, the locks hold without parsing.
    pub inputs: Vec<Input>,
    /// The first `shared` parts belong to every lock.
    pub parts: Vec<Part>,
    pub shared: usize,
    pub locks: Vec<Lock>,
}

/// A question that sealing asked of the file tree.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Probe {
    Content(String),
    /// Whether the path is a file, a folder or nothing.
    Kind(String),
    Listing {
        dir: String,
        glob: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Observed {
    Absent,
    File,
    Folder,
    Bytes(Digest),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    pub probe: Probe,
    pub observed: Observed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartKind {
    /// The test's body, parameters, attributes and case table.
    Test,
    /// Enclosing modules, classes and blocks: their conditions, marks, hooks and statements with effects.
    Surroundings,
    /// A test-side helper, fixture, constant or macro.
    Support,
    /// What a name resolves to.
    Binding,
    /// A data file or snapshot entry.
    Data,
    /// Test code that runs without being named.
    Ambient,
    /// A runner setting.
    Setting,
    /// The shim or vendored crates that `init` wrote.
    Adapter,
    /// How the runner reaches the test. This alone may differ when a lock follows a test that moved.
    Placement,
}

const KINDS: [(PartKind, &str); 9] = [
    (PartKind::Test, "test"),
    (PartKind::Surroundings, "surroundings"),
    (PartKind::Support, "support"),
    (PartKind::Binding, "binding"),
    (PartKind::Data, "data"),
    (PartKind::Ambient, "ambient"),
    (PartKind::Setting, "setting"),
    (PartKind::Adapter, "adapter"),
    (PartKind::Placement, "placement"),
];

impl PartKind {
    pub fn as_str(self) -> &'static str {
        KINDS[self as usize].1
    }

    fn parse(word: &str) -> Option<Self> {
        KINDS.iter().find(|(_, name)| *name == word).map(|(kind, _)| *kind)
    }
}

/// One sealed piece of a test, known by its kind, file and name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub kind: PartKind,
    pub file: String,
    pub name: String,
    pub digest: Digest,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    /// The test's name within its file.
    pub name: String,
    /// Indexes into [`Record::parts`], besides the shared ones.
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

    /// How commands and reports name a lock: `file::test`, or `project/[stack settings]`.
    pub fn id(&self, lock: &Lock) -> String {
        match (self.is_settings(), self.project.as_str()) {
            (false, _) => format!("{}::{}", self.file, lock.name),
            (true, "") => format!("[{} settings]", self.stack),
            (true, project) => format!("{project}/[{} settings]", self.stack),
        }
    }

    pub fn parts_of<'a>(&'a self, lock: &'a Lock) -> impl Iterator<Item = &'a Part> + 'a {
        self.parts[..self.shared].iter().chain(lock.parts.iter().map(|&index| &self.parts[index]))
    }

    /// The digest of everything that `lock` seals.
    #[inline] // Only the binary calls it, so users do not compile it.
    pub fn digest(&self, lock: &Lock) -> Digest {
        let mut parts: Vec<&Part> = self.parts_of(lock).collect();
        parts.sort_unstable();
        let mut hasher = Hasher::new();
        for part in parts {
            hasher.field(part.kind.as_str()).field(&part.file).field(&part.name).digest(part.digest);
        }
        hasher.finish()
    }

    /// The file's name and its text.
    #[inline] // Only the binary calls it, so users do not compile it.
    pub fn render(&self) -> (String, String) {
        let mut out = Writer::new(HEADER);
        for (key, value) in [("stack", &self.stack), ("project", &self.project), ("file", &self.file)] {
            out.line(&[key, value]);
        }
        out.line(&["scheme", &self.scheme.to_string()]);
        if !self.follows.is_empty() {
            out.line(&["follows", &self.follows]);
        }
        self.inputs.iter().for_each(|input| write_input(&mut out, input));
        for (index, part) in self.parts.iter().enumerate() {
            let number = if index < self.shared { "all".to_owned() } else { (index - self.shared + 1).to_string() };
            let file = if part.file == self.file { "=" } else { &part.file };
            out.line(&["part", &number, part.kind.as_str(), &part.digest.to_string(), file, &part.name]);
        }
        for lock in &self.locks {
            let parts: Vec<String> = lock.parts.iter().map(|index| (index - self.shared + 1).to_string()).collect();
            let cases = if lock.cases == 0 { String::new() } else { lock.cases.to_string() };
            out.line(&["lock", &lock.name, &parts.join(","), &cases, &lock.condition, &lock.selector]);
        }
        let text = out.finish();
        let prefix = match self.is_settings() {
            true => record_prefix(format!("{}/{}/settings", self.project, self.stack).trim_start_matches('/')),
            false => record_prefix(&self.file),
        };
        (format!("{prefix}{}{RECORD_SUFFIX}", lines::content_tag(&text)), text)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Damage> {
        let mut record = Self::default();
        lines::parse(name, bytes, HEADER, |keyword, fields| record.read_line(keyword, fields))?;
        Ok(record)
    }

    fn read_line(&mut self, keyword: &str, fields: &mut Fields<'_>) -> Option<()> {
        match keyword {
            "stack" => self.stack = fields.text()?,
            "project" => self.project = fields.path()?,
            "file" => self.file = fields.path()?,
            "scheme" => self.scheme = fields.word().parse().ok()?,
            "follows" => self.follows = fields.text()?,
            "read" | "stat" | "list" => self.inputs.push(read_input(keyword, fields)?),
            "part" => {
                match fields.word() {
                    "all" if self.shared == self.parts.len() => self.shared += 1,
                    number if number.parse() == Ok(self.parts.len() - self.shared + 1) => {}
                    _ => return None,
                }
                let (kind, digest, file) = (PartKind::parse(fields.word())?, fields.digest()?, fields.path()?);
                let file = if file == "=" { self.file.clone() } else { file };
                self.parts.push(Part { kind, file, name: fields.text()?, digest });
            }
            "lock" => {
                let name = fields.text()?;
                let index = |number: &str| {
                    let index = number.parse::<usize>().ok()?.checked_sub(1)?.checked_add(self.shared)?;
                    (index < self.parts.len()).then_some(index)
                };
                let parts = fields.word().split_terminator(',').map(index).collect::<Option<_>>()?;
                let cases = match fields.word() {
                    "" => 0,
                    count => count.parse().ok()?,
                };
                self.locks.push(Lock { name, parts, cases, condition: fields.text()?, selector: fields.text()? });
            }
            _ => return None,
        }
        Some(())
    }
}

fn write_input(out: &mut Writer, input: &Input) {
    let observed = match input.observed {
        Observed::Absent => "absent".to_owned(),
        Observed::File => "file".to_owned(),
        Observed::Folder => "folder".to_owned(),
        Observed::Bytes(digest) => digest.to_string(),
    };
    match &input.probe {
        Probe::Content(path) => out.line(&["read", &observed, path]),
        Probe::Kind(path) => out.line(&["stat", &observed, path]),
        Probe::Listing { dir, glob } => out.line(&["list", &observed, dir, glob]),
    }
}

fn read_input(keyword: &str, fields: &mut Fields<'_>) -> Option<Input> {
    let observed = match fields.word() {
        "absent" => Observed::Absent,
        "file" => Observed::File,
        "folder" => Observed::Folder,
        hex => Observed::Bytes(Digest::parse(hex)?),
    };
    let probe = match keyword {
        "read" => Probe::Content(fields.path()?),
        "stat" => Probe::Kind(fields.path()?),
        _ => Probe::Listing { dir: fields.path()?, glob: fields.text()? },
    };
    Some(Input { probe, observed })
}
