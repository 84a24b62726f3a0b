use super::lines::{self, Fields};
use super::{Damage, Lock, Part, DECISION_SUFFIX};
use crate::{Digest, ShortDigest};

pub(super) const DECISION_HEADER: &str = "forge-decision";

/// No record holds more.
const MOST_LOCKS: usize = 1 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DecisionKind {
    /// A person accepted a change to what the locks seal.
    Approve,
    /// A person released the locks.
    Unlock,
    /// The tests moved and are otherwise unchanged. Anyone can check that, so it needs no person.
    Move,
    /// A person accepted that the tests fail for now.
    KnownFailure,
    /// An agent says that the tests are wrong. It changes no verdict.
    #[default]
    Dispute,
    /// A person accepted audit findings or a change of policy.
    Waive,
}

const KINDS: [(DecisionKind, &str); 6] = [
    (DecisionKind::Approve, "approve"),
    (DecisionKind::Unlock, "unlock"),
    (DecisionKind::Move, "move"),
    (DecisionKind::KnownFailure, "known-failure"),
    (DecisionKind::Dispute, "dispute"),
    (DecisionKind::Waive, "waive"),
];

impl DecisionKind {
    pub fn as_str(self) -> &'static str {
        KINDS[self as usize].1
    }
}

/// Something said about existing locks or findings. A signature, if there is one, is a file beside it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Decision {
    pub kind: DecisionKind,
    /// One more than that of every approval that its maker had, so that they apply in order.
    pub step: u32,
    /// Of an approval of changes: a random word, and those of the approvals of the same parts that its maker had.
    /// They tell a change that follows another from one that a second branch made beside it.
    pub id: String,
    pub after: Vec<String>,
    pub reason: String,
    pub subjects: Vec<Subject>,
    pub changes: Vec<Replacement>,
    pub amendments: Vec<Amendment>,
    /// The fingerprint and summary of each waived finding.
    pub waivers: Vec<(Digest, String)>,
}

/// The lock that a decision is about. A record's name is never used twice, so a decision cannot be replayed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub record: String,
    pub test: String,
    /// The lock that takes its place.
    pub successor: Option<Box<Subject>>,
}

/// A part that had one digest and now has another, in every lock.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replacement {
    pub to: Part,
    pub from: ShortDigest,
    /// The digests of the very text that the person was shown, before and after. A merge starts from these.
    pub shown: [Option<ShortDigest>; 2],
}

/// A change to which parts some locks have, or to how they run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Amendment {
    /// How the hash in a record's name begins, and the indexes of its locks. No index means all.
    pub locks: Vec<(String, Vec<usize>)>,
    pub adds: Vec<(Part, Reach)>,
    pub drops: Vec<(Part, Reach)>,
    /// The new cases, selector and condition.
    pub run: Option<Lock>,
}

/// Which other locks, such as those that another branch makes meanwhile, may gain or lose a part too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Listed,
    /// Those with a part that the decision changes.
    Changed,
    All,
}

pub(super) const REACHES: [(Reach, &str); 3] =
    [(Reach::Listed, "listed"), (Reach::Changed, "changed"), (Reach::All, "all")];

impl Decision {
    /// Whether it alters locks that go on binding.
    pub fn alters_locks(&self) -> bool {
        self.kind == DecisionKind::Approve && !(self.changes.is_empty() && self.amendments.is_empty())
    }

    pub(super) fn file_name(&self, text: &str) -> String {
        format!("{}.{}{DECISION_SUFFIX}", self.kind.as_str(), lines::content_tag(text))
    }

    /// The decision, and the text that a signature covers. Each format has only added lines, so all are read.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<(Self, String), Damage> {
        let mut decision = Self::default();
        let text = lines::parse(name, bytes, (DECISION_HEADER, 1), &mut |keyword, fields| {
            decision.read_line(keyword, fields)
        })?;
        // Under a second name, a signed decision could be passed off as new.
        match decision.file_name(&text) == name {
            true => Ok((decision, text.into_owned())),
            false => Err(Damage::Edited),
        }
    }

    fn read_line(&mut self, keyword: &str, fields: &mut Fields<'_>) -> Option<()> {
        match keyword {
            "kind" => {
                let word = fields.word();
                self.kind = KINDS.iter().find(|(_, name)| *name == word)?.0;
            }
            "step" => self.step = fields.number()?,
            "id" => {
                (self.id, self.after) =
                    (fields.text()?, fields.word().split_terminator(' ').map(str::to_owned).collect())
            }
            "reason" => self.reason = fields.text()?,
            "lock" | "becomes" => {
                let (test, _digest, record) = (fields.text()?, fields.word(), fields.path()?);
                let subject = Subject { record, test, successor: None };
                match keyword {
                    "lock" => self.subjects.push(subject),
                    _ => self.subjects.last_mut()?.successor = Some(Box::new(subject)),
                }
            }
            "change" => {
                let (from, shown) = (fields.short_digest()?, [fields.short_digest(), fields.short_digest()]);
                self.changes.push(Replacement { from, shown, to: Part::read(fields.path()?, fields)? });
            }
            "for" => {
                let mut locks = Vec::new();
                while let Some(scope) = Some(fields.word()).filter(|scope| !scope.is_empty()) {
                    let (record, indexes) = scope.split_once(' ').unwrap_or((scope, ""));
                    locks.push((record.to_owned(), lines::parse_ranges(indexes, MOST_LOCKS)?));
                }
                self.amendments.push(Amendment { locks, ..Amendment::default() });
            }
            "add" | "drop" => {
                let (amendment, word) = (self.amendments.last_mut()?, fields.word());
                let reach = REACHES.iter().find(|(_, name)| *name == word)?.0;
                let parts = if keyword == "add" { &mut amendment.adds } else { &mut amendment.drops };
                parts.push((Part::read(fields.path()?, fields)?, reach));
            }
            "run" => {
                let (cases, selector, condition) = (fields.number()?, fields.text()?, fields.text()?);
                self.amendments.last_mut()?.run = Some(Lock { cases, selector, condition, ..Lock::default() });
            }
            "finding" => self.waivers.push((fields.digest()?, fields.text()?)),
            _ => return None,
        }
        Some(())
    }
}
