use super::lines::{self, Fields, Writer};
use super::{Damage, DECISION_SUFFIX};
use crate::Digest;

const HEADER: &str = "forge-decision";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    pub kind: DecisionKind,
    pub reason: String,
    pub subjects: Vec<Subject>,
    /// The fingerprint and summary of each waived finding.
    pub waivers: Vec<(Digest, String)>,
}

/// The lock that a decision is about. A record's name is never used twice, so a decision cannot be replayed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub record: String,
    pub test: String,
    pub digest: Digest,
    pub successor: Option<Successor>,
}

/// The lock that takes a retired one's place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Successor {
    pub record: String,
    pub test: String,
    pub digest: Digest,
}

impl Decision {
    /// The file's name and its text.
    #[inline] // Only the binary calls it, so users do not compile it.
    pub fn render(&self) -> (String, String) {
        let mut out = Writer::new(HEADER);
        out.line(&["kind", self.kind.as_str()]);
        out.line(&["reason", &self.reason]);
        for subject in &self.subjects {
            out.line(&["lock", &subject.test, &subject.digest.to_string(), &subject.record]);
            if let Some(next) = &subject.successor {
                out.line(&["becomes", &next.test, &next.digest.to_string(), &next.record]);
            }
        }
        for (fingerprint, summary) in &self.waivers {
            out.line(&["finding", &fingerprint.to_string(), summary]);
        }
        let text = out.finish();
        (format!("{}.{}{DECISION_SUFFIX}", self.kind.as_str(), lines::content_tag(&text)), text)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Damage> {
        let mut decision =
            Self { kind: DecisionKind::Dispute, reason: String::new(), subjects: Vec::new(), waivers: Vec::new() };
        lines::parse(name, bytes, HEADER, |keyword, fields| decision.read_line(keyword, fields))?;
        Ok(decision)
    }

    fn read_line(&mut self, keyword: &str, fields: &mut Fields<'_>) -> Option<()> {
        match keyword {
            "kind" => {
                let word = fields.word();
                self.kind = KINDS.iter().find(|(_, name)| *name == word)?.0;
            }
            "reason" => self.reason = fields.text()?,
            "lock" | "becomes" => {
                let (test, digest, record) = (fields.text()?, fields.digest()?, fields.path()?);
                match keyword {
                    "lock" => self.subjects.push(Subject { record, test, digest, successor: None }),
                    _ => self.subjects.last_mut()?.successor = Some(Successor { record, test, digest }),
                }
            }
            "finding" => self.waivers.push((fields.digest()?, fields.text()?)),
            _ => return None,
        }
        Some(())
    }
}
