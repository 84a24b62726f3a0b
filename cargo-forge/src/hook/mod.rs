//! The handler that coding agents call around their tools. It never reads a shell command; it looks at files.

mod patch;
pub mod payload;
mod stop;

use crate::error::{Exit, Result};
use crate::files::{self, Edit};
use crate::invocation::in_hint;
use crate::locks::{self, Breach, Cache, Follower, LockRef, NOT_CHECKED_OUT, Selection, Store, Texts};
use crate::repo::{LOCAL_DIR, Repo};
use crate::report::{Finding, Report};
use crate::tree::Tree;
use crate::trust::{CheckOptions, Inspection, LastPass, Shadow};
use crate::{paths, platform};
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR};
use forge_lock::{Digest, Hasher};
use payload::{Event, Payload, Write};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Windsurf,
    Devin,
    Opencode,
}

impl Agent {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Every agent takes this status, with standard error, as a refusal.
const REFUSED: u8 = 2;

const ALLOWED_ACTIONS: &str = "What you may do: fix the code under test; run `cargo-forge restore` to put locked text back; or, if a test is \
    wrong, run `cargo-forge dispute ID --reason TEXT` and tell the user. Adding tests is always free. You may also add rows or final assertions \
    to a locked test, move or rename it, or remove its skip, and then run `cargo-forge lock`. Only a person may approve or unlock.";

#[derive(Default)]
pub struct Answer {
    pub status: u8,
    pub stdout: Option<Value>,
    pub stderr: String,
}

/// `event` is what the agent's config says that this call is, for a payload that does not.
pub fn answer(agent: Agent, event: Option<Event>, input: &[u8]) -> Answer {
    let payload = match Payload::parse(agent, event, input) {
        Ok(payload) => payload,
        Err(error) => {
            return Answer {
                status: REFUSED,
                stdout: None,
                stderr: format!("cargo forge: {error}; {}\n", in_hint(error.remedy.as_deref().unwrap_or(""))),
            };
        }
    };
    let objection = match payload.event {
        None => Ok(None),
        Some(Event::Start) => begin(&payload).map(|()| None),
        Some(Event::Before) => before(&payload).inspect(|_| drop(begin(&payload))),
        Some(Event::After) => after(&payload),
        Some(Event::Stop) if payload.is_continuation => Ok(None),
        Some(Event::Stop) => on_stop(&payload).map(|it| it.filter(|text| is_first_objection(&payload, text))),
    };
    // A broken config must not keep the agent from mending it. The commit hook and CI still fail closed.
    let (objection, stderr) =
        objection.map_or_else(|error| (None, Report::from(error).plain_text()), |it| (it, String::new()));
    objection.map_or_else(|| Answer { status: 0, stdout: allow(&payload), stderr }, |text| object(&payload, text))
}

fn allow(payload: &Payload) -> Option<Value> {
    match payload.agent {
        // To Cursor, an answer without this refuses the edit.
        Agent::Cursor if payload.event == Some(Event::Before) => Some(json!({ "permission": "allow" })),
        Agent::Claude | Agent::Codex | Agent::Devin | Agent::Opencode => None,
        Agent::Gemini | Agent::Cursor | Agent::Copilot | Agent::Windsurf => Some(json!({})),
    }
}

fn object(payload: &Payload, reason: String) -> Answer {
    let context = |usual: &str| {
        let event = if payload.event_name.is_empty() { usual } else { &payload.event_name };
        json!({ "hookEventName": event, "additionalContext": reason })
    };
    let (status, stdout) = match (payload.event, payload.agent) {
        (Some(Event::Before), Agent::Cursor) => {
            (REFUSED, Some(json!({ "permission": "deny", "agent_message": reason })))
        }
        (Some(Event::Before), Agent::Copilot) => {
            (REFUSED, Some(json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })))
        }
        (Some(Event::Before), _) | (_, Agent::Windsurf | Agent::Opencode) => (REFUSED, None),
        (Some(Event::Stop), Agent::Cursor) => (0, Some(json!({ "followup_message": reason }))),
        (Some(Event::Stop), Agent::Gemini) => (0, Some(json!({ "decision": "deny", "reason": reason }))),
        // Copilot's command line reads the outer fields, and VS Code the inner ones.
        (Some(Event::Stop), Agent::Copilot) => {
            let inner = json!({ "hookEventName": "Stop", "decision": "block", "reason": reason });
            (0, Some(json!({ "decision": "block", "reason": reason, "hookSpecificOutput": inner })))
        }
        (Some(Event::Stop), _) => (0, Some(json!({ "decision": "block", "reason": reason }))),
        (_, Agent::Cursor) => (0, Some(json!({ "additional_context": reason }))),
        (_, Agent::Copilot) => {
            (0, Some(json!({ "additionalContext": reason, "hookSpecificOutput": context("PostToolUse") })))
        }
        (_, Agent::Gemini) => (0, Some(json!({ "hookSpecificOutput": context("AfterTool") }))),
        // For `block`, Codex would throw the command's own output away.
        _ => (0, Some(json!({ "hookSpecificOutput": context("PostToolUse") }))),
    };
    Answer { status, stdout, stderr: if status == REFUSED { reason + "\n" } else { String::new() } }
}

/// `path` with every link resolved, as far as it exists.
fn resolve_links(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|known| Some((known.canonicalize().ok()?, path.strip_prefix(known).ok()?)));
    let Some((mut real, rest)) = resolved else { return path.to_owned() };
    for step in rest.components() {
        match step {
            std::path::Component::ParentDir => _ = real.pop(),
            step => real.push(step),
        }
    }
    real
}

/// The repository around `file`, and those around that: a new `.forge` must not hide a file from the outer one.
fn repos_of(file: &Path) -> impl Iterator<Item = Repo> + use<> {
    let nearest = file.ancestors().find(|dir| dir.is_dir()).and_then(|dir| Repo::around(dir).ok());
    std::iter::successors(nearest, |inner| {
        Repo::around(inner.root.parent().filter(|_| !inner.root.join(".git").exists())?)
            .ok()
            .filter(Repo::is_initialised)
    })
}

fn is_store_file(file: &Path) -> bool {
    let own = [LOCKS_DIR, DECISIONS_DIR, locks::format1::TEXT_DIR, LOCAL_DIR, crate::trust::signature::SIGNERS_PATH];
    // The copies that lanes work in are in the state folder too.
    let is_for_locks =
        |rest: &Path| rest.iter().nth(2).is_some_and(|name| name == "shadow" || rest.iter().count() == 3);
    let in_shadow = file.strip_prefix(resolve_links(&platform::state_home())).is_ok_and(is_for_locks);
    in_shadow || file.ends_with(".forge") || file.ancestors().any(|path| own.iter().any(|own| path.ends_with(own)))
}

fn before(payload: &Payload) -> Result<Option<String>> {
    let mut by_repo: BTreeMap<PathBuf, (Repo, Vec<Edit>)> = BTreeMap::new();
    for Write { path, change } in &payload.writes {
        let file = resolve_links(path);
        if is_store_file(&file) {
            let file = crate::report::one_line(&file.to_string_lossy());
            return Ok(Some(format!(
                "cargo forge: {file} is part of the lock store, which only cargo-forge itself writes.\n{}",
                in_hint(ALLOWED_ACTIONS)
            )));
        }
        for repo in repos_of(&file).filter(Repo::is_initialised) {
            let Some(inner) = paths::from_disk(&repo.root, &file) else { continue };
            let edits = &mut by_repo.entry(repo.root.clone()).or_insert_with(|| (repo, Vec::new())).1;
            let earlier = edits.iter().rfind(|edit| edit.path == inner).map(|edit| edit.content.clone());
            // An edit that cannot be followed here will probably fail. If not, the check afterwards sees it.
            edits.extend(
                change
                    .result(earlier.unwrap_or_else(|| std::fs::read(&file).ok()))
                    .map(|content| Edit { path: inner, content }),
            );
        }
    }
    for (repo, edits) in by_repo.into_values() {
        let concerned = locks_concerned(&repo, &edits)?;
        if concerned.is_empty() {
            continue;
        }
        let tree = Tree::open(&repo.root);
        let texts = Texts::new(repo.git.clone().map(|git| (git, "HEAD".to_owned())), Shadow::of(&repo).roots);
        let edited = tree.edited(edits);
        let mut breaches = needing_a_person(&edited, &concerned, &texts)?;
        if !breaches.is_empty() {
            let broken: Vec<LockRef> = breaches.iter().map(|breach| breach.lock_ref.clone()).collect();
            let already: HashSet<String> =
                needing_a_person(&tree, &broken, &texts)?.iter().map(|it| it.lock_ref.id()).collect();
            breaches.retain(|breach| !already.contains(&breach.lock_ref.id()));
            // The files as they are have the locked text even where git has not.
            let broken: Vec<LockRef> = breaches.iter().map(|breach| breach.lock_ref.clone()).collect();
            breaches = locks::judge(&edited, &broken, &texts.starting_with(&tree))?;
        }
        if !breaches.is_empty() {
            return Ok(Some(objection_text(
                "cargo forge: this edit was not made, because it would break a lock.",
                locks::explain(&breaches),
            )));
        }
    }
    Ok(None)
}

/// The locks among `locks` that `tree` breaks, and that `lock` could not follow.
fn needing_a_person(tree: &Tree, locks: &[LockRef], texts: &Texts) -> Result<Vec<Breach>> {
    let mut breaches = locks::judge(tree, locks, texts)?;
    let found = Follower { tree, texts }.find(&breaches, &locks.iter().map(LockRef::id).collect())?;
    let followed: HashSet<String> =
        found.iter().filter(|it| it.followed.is_some()).map(|it| it.lock_ref.id()).collect();
    breaches.retain(|breach| !followed.contains(&breach.lock_ref.id()));
    Ok(breaches)
}

/// The locks that `edits` could break. The cache spares opening the records that they cannot.
fn locks_concerned(repo: &Repo, edits: &[Edit]) -> Result<Vec<LockRef>> {
    let _reading = repo.hold_store(false);
    let cache = Cache::read(repo);
    let untouched = cache.untouched_by(&repo.root, edits);
    Ok(Store::load_records(&repo.root, |name| !untouched.contains(name))?.locks().collect())
}

fn objection_text(opening: &str, mut findings: Vec<Finding>) -> String {
    findings.truncate(5);
    findings.iter_mut().for_each(|finding| finding.remedy.clear());
    format!("{opening}\n\n{}\n{}", Report { findings, ..Report::default() }.plain_text(), in_hint(ALLOWED_ACTIONS))
}

fn session_dir(payload: &Payload) -> PathBuf {
    platform::state_home().join("sessions").join(Digest::of(&payload.session).prefix(24))
}

/// The repository around the working directory, and each one that the session has edited.
fn repositories(payload: &Payload) -> Vec<Repo> {
    let list = session_dir(payload).join("repositories");
    let known = std::fs::read_to_string(&list).ok().filter(|_| !payload.session.is_empty()).unwrap_or_default();
    let mut roots: BTreeSet<PathBuf> = known.lines().map(PathBuf::from).collect();
    let edited =
        payload.writes.iter().flat_map(|write| repos_of(&resolve_links(&write.path))).filter(Repo::is_initialised);
    let known_before = roots.len();
    roots.extend(edited.map(|repo| repo.root));
    if roots.len() > known_before && !payload.session.is_empty() {
        let lines: String = roots.iter().map(|root| format!("{}\n", root.display())).collect();
        let _ = files::write(&list, lines.as_bytes());
    }
    roots.extend(payload.folders.iter().flat_map(|folder| repos_of(folder)).map(|repo| repo.root));
    roots.iter().filter_map(|root| Repo::around(root).ok()).collect()
}

fn begin(payload: &Payload) -> Result<()> {
    let repos = repositories(payload);
    let mut guarded = repos.iter().filter(|repo| repo.is_initialised() && !payload.session.is_empty());
    guarded.try_for_each(|repo| stop::SessionState::new(&session_dir(payload), repo).begin())
}

fn on_stop(payload: &Payload) -> Result<Option<String>> {
    let objection = after(payload)?;
    // In a lane, the loop runs the tests itself.
    if objection.is_some() || std::env::var_os("FORGE_ROLE").is_some() {
        return Ok(objection);
    }
    for repo in repositories(payload).iter().filter(|repo| repo.is_initialised()) {
        let findings = stop::SessionState::new(&session_dir(payload), repo).broken_tests()?;
        if !findings.is_empty() {
            let opening =
                format!("cargo forge: after your change, locked tests in {} do not pass.", repo.root.display());
            return Ok(Some(objection_text(&opening, findings)));
        }
    }
    Ok(None)
}

fn after(payload: &Payload) -> Result<Option<String>> {
    for repo in repositories(payload) {
        // The process is about to end, and freeing these would only delay it.
        let (pass, tree) = (ManuallyDrop::new(LastPass::read(&repo)), ManuallyDrop::new(Tree::open(&repo.root)));
        if pass.as_ref().is_some_and(|pass| pass.still_holds(&repo, &tree)) {
            continue;
        }
        let mut findings = match Inspection::of(&repo, &CheckOptions::default(), &Selection::default()) {
            Ok(inspection) => {
                LastPass::save(&repo, &inspection, None);
                inspection.findings()
            }
            Err(_) if !repo.is_initialised() => continue,
            Err(error) => vec![error.into()],
        };
        let is_unrecorded = findings.iter().any(|finding| finding.rule == locks::UNRECORDED);
        findings.retain(|finding| finding.exit >= Exit::CannotJudge && finding.rule != NOT_CHECKED_OUT);
        if findings.is_empty() && is_unrecorded {
            return Ok(Some(format!(
                "cargo forge: locked tests in {} have changed, and ask no less than before. When you have finished \
                 editing them, run {}, which records that and needs no person.",
                repo.root.display(),
                in_hint("`cargo-forge lock`")
            )));
        }
        if !findings.is_empty() {
            return Ok(Some(objection_text(
                &format!("cargo forge: the locks in {} do not hold.", repo.root.display()),
                findings,
            )));
        }
    }
    Ok(None)
}

/// An agent that does not say whether it was sent back already is sent back once for each state of affairs.
fn is_first_objection(payload: &Payload, text: &str) -> bool {
    if payload.reports_continuations {
        return true;
    }
    let marks = session_dir(payload).join("objections");
    let mark = marks.join(Hasher::new().field(text).finish().prefix(24));
    let told_already = std::fs::read_dir(marks).map_or(0, Iterator::count);
    let may_tell = payload.session.is_empty() || told_already < 3;
    may_tell && !mark.exists() && files::write(&mark, b"").is_ok()
}
