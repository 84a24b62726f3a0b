use super::lines::{self, Fields};
use super::{Damage, FORMAT, PARTS_SUFFIX};
use crate::ShortDigest;
use std::sync::Arc;

pub(super) const PARTS_HEADER: &str = "forge-parts";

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

    pub fn parse(word: &str) -> Option<Self> {
        KINDS.iter().find(|(_, name)| *name == word).map(|(kind, _)| *kind)
    }
}

/// One sealed piece of a test, known by its kind, file and name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub file: String,
    pub kind: PartKind,
    pub name: String,
    pub digest: ShortDigest,
    /// Approvals up to this step are about earlier locks, and leave this part alone.
    pub since: u32,
    /// What the macros need to know of the locked text.
    pub hint: String,
}

pub type Key<'a> = (PartKind, &'a str, &'a str);

impl Part {
    pub fn key(&self) -> Key<'_> {
        (self.kind, &self.file, &self.name)
    }

    pub(super) fn read(file: String, fields: &mut Fields<'_>) -> Option<Self> {
        Self::read_rest(file, PartKind::parse(fields.word())?, fields)
    }

    pub(super) fn read_rest(file: String, kind: PartKind, fields: &mut Fields<'_>) -> Option<Self> {
        let digest = fields.short_digest()?;
        Some(Self { file, kind, digest, name: fields.text()?, hint: fields.text()?, since: fields.number()? })
    }
}

/// Parts outside the test files, which any number of records refer to by their place in this list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SharedParts(pub Vec<Arc<Part>>);

impl SharedParts {
    pub fn file_name(tag: &str) -> String {
        format!("shared.{tag}{PARTS_SUFFIX}")
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Damage> {
        let (mut parts, mut file) = (Vec::new(), String::new());
        lines::parse(name, bytes, (PARTS_HEADER, FORMAT), &mut |keyword, fields| {
            match keyword {
                "file" => file = fields.path()?,
                "part" => parts.push(Arc::new(Part::read(file.clone(), fields)?)),
                "at" => parts.push(Arc::new(Part::read(fields.path()?, fields)?)),
                _ => return None,
            }
            Some(())
        })?;
        Ok(Self(parts))
    }
}

/// The name of a data part whose digest is of what the file parses to, and not of its bytes.
pub const BY_CONTENT: &str = "content";
