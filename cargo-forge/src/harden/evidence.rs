//! What a run leaves behind: written once, and checked against its hashes whenever it is read.

use super::state::{Ending, Incident, Options, Proven, Round, RunDir, State, Step};
use super::{narrative, patch};
use crate::copy::{Blobs, Difference};
use crate::error::{Context, Error, Remedy, Result};
use crate::report::Finding;
use crate::tree::Tree;
use crate::{files, platform};
use forge_lock::Digest;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;

const FORMAT: u64 = 1;
const MANIFEST: &str = "manifest.json";
/// Beside the folder, and holds the manifest's own hash.
const SEAL: &str = "manifest.sha256";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    pub run: String,
    pub version: String,
    /// The task, the lanes and the limits.
    pub options: Options,
    pub ending: Ending,
    pub cost_usd: f64,
    pub seconds: f64,
    pub rounds: Vec<Round>,
    pub findings: Vec<Proven>,
    pub incidents: Vec<Incident>,
    /// The last results of the suite and the gates.
    pub gates: String,
    /// What the audit and the auditor said.
    pub remarks: Vec<Finding>,
    pub changes: Vec<Difference>,
    #[serde(default)]
    pub steps: Vec<Step>,
    /// The SHA-256 of every other file in the folder.
    pub artifacts: BTreeMap<String, String>,
}

pub struct Evidence {
    pub dir: RunDir,
    pub manifest: Manifest,
    /// The files that are not as the run left them.
    pub altered: Vec<String>,
}

pub(super) fn write(
    dir: &RunDir,
    state: &State,
    changes: &[Difference],
    blobs: &Blobs,
    gates: &str,
    remarks: Vec<Finding>,
) -> Result<()> {
    let State { options, ending, rounds, findings, incidents, cost_usd, seconds, steps, .. } = state.clone();
    let (run, version, gates, changes) =
        (dir.id.clone(), env!("CARGO_PKG_VERSION").to_owned(), gates.to_owned(), changes.to_vec());
    let mut manifest = Manifest {
        format: FORMAT,
        run,
        version,
        options,
        ending,
        cost_usd,
        seconds,
        rounds,
        findings,
        incidents,
        gates,
        remarks,
        changes,
        steps,
        artifacts: BTreeMap::new(),
    };
    let mut artifacts: BTreeMap<String, Vec<u8>> = BTreeMap::new();
    artifacts.insert("adversarial.md".into(), narrative::markdown(&manifest).into());
    artifacts.insert("diff.patch".into(), patch::patch(&manifest.changes, blobs)?.into());
    let differences = manifest.changes.iter().chain(manifest.findings.iter().flat_map(|finding| &finding.files));
    let differences = differences.chain(manifest.steps.iter().flat_map(|step| &step.files));
    for entry in differences.flat_map(|file| file.before.iter().chain(&file.after)) {
        artifacts.insert(format!("files/{}", entry.blob), blobs.get(entry)?);
    }
    let run = Tree::open(&dir.path);
    for log in run.list("logs", "*.log")?.iter() {
        artifacts.insert(log.clone(), run.bytes(log)?.unwrap_or_default().to_vec());
    }
    manifest.artifacts =
        artifacts.iter().map(|(name, content)| (name.clone(), Digest::of(content).to_string())).collect();
    let text = serde_json::to_vec_pretty(&manifest).cannot(|| "write the manifest".into())?;
    files::write(&dir.path.join(SEAL), Digest::of(&text).to_string().as_bytes())?;
    artifacts.insert(MANIFEST.into(), text);

    let draft = dir.path.join("evidence-draft");
    let _ = fs::remove_dir_all(&draft);
    for (name, content) in &artifacts {
        files::write(&draft.join(name), content)?;
        platform::set_writable(&draft.join(name), false).cannot(|| format!("protect {name}"))?;
    }
    fs::rename(&draft, dir.evidence()).cannot(|| "put the evidence in place".into())
}

impl Evidence {
    pub fn open(dir: &RunDir) -> Result<Self> {
        if !dir.is_finished() {
            return Err(Error::new(format!("run {} did not finish", dir.id))
                .remedy(format!("go on with `cargo forge harden --resume {}`", dir.id)));
        }
        let attempt = || format!("read the manifest of run {}", dir.id);
        let text = fs::read(dir.evidence().join(MANIFEST)).cannot(attempt)?;
        let fields: serde_json::Value =
            serde_json::from_slice(&text).cannot(attempt).remedy("the evidence is damaged; start a new run")?;
        if fields["format"].as_u64().is_some_and(|format| format > FORMAT) {
            return Err(Error::new(format!("run {} was made by a newer release", dir.id)).remedy("upgrade cargo-forge"));
        }
        let manifest: Manifest = serde_json::from_value(fields).cannot(attempt)?;
        let holds = |name: &str, hash: &str| {
            fs::read(dir.evidence().join(name)).is_ok_and(|content| Digest::of(content).to_string() == hash)
        };
        let seal = fs::read_to_string(dir.path.join(SEAL)).unwrap_or_default();
        let hashes = manifest.artifacts.iter().map(|(name, hash)| (name.as_str(), hash)).chain([(MANIFEST, &seal)]);
        let altered = hashes.filter(|(name, hash)| !holds(name, hash)).map(|(name, _)| name.to_owned()).collect();
        Ok(Self { dir: dir.clone(), manifest, altered })
    }

    pub(super) fn blobs(&self) -> Blobs {
        Blobs(self.dir.evidence().join("files"))
    }

    pub fn patch(&self) -> Result<String> {
        fs::read_to_string(self.dir.evidence().join("diff.patch")).cannot(|| "read the patch".into())
    }

    pub fn report(&self) -> crate::report::Report {
        narrative::report(self)
    }
}
