//! What the agents send, in one shape. Some run each other's hook files, so the payload decides who is asking.

use super::{Agent, patch};
use crate::error::{Error, Result};
use serde_json::Value;
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Event {
    Start,
    Before,
    After,
    Stop,
}

#[derive(Debug)]
pub struct Payload {
    pub agent: Agent,
    /// `None` for an event that is none of our business.
    pub event: Option<Event>,
    /// As the agent spells it.
    pub event_name: String,
    pub session: String,
    pub folders: Vec<PathBuf>,
    pub writes: Vec<Write>,
    /// A stop hook has sent the agent back already.
    pub is_continuation: bool,
    pub reports_continuations: bool,
}

#[derive(Debug)]
pub struct Write {
    pub path: PathBuf,
    pub change: Change,
}

#[derive(Debug)]
pub enum Change {
    Content(String),
    Delete,
    Replace(Vec<Replacement>),
    Hunks(Vec<patch::Hunk>),
    /// The hunks apply to another file, whose result lands here.
    MovedFrom(PathBuf, Vec<patch::Hunk>),
    Unknown,
}

#[derive(Debug)]
pub struct Replacement {
    old: String,
    new: String,
    everywhere: bool,
}

impl Replacement {
    /// `None` where the tool would fail. With no old text, it only fills an empty file.
    fn apply(&self, text: String) -> Option<String> {
        if self.old.is_empty() {
            return text.is_empty().then(|| self.new.clone());
        }
        // Editing tools match text whatever its line endings, and code is sealed likewise.
        let text = if text.contains(&self.old) { text } else { text.replace("\r\n", "\n") };
        let times = if self.everywhere { usize::MAX } else { 1 };
        text.contains(&self.old).then(|| text.replacen(&self.old, &self.new, times))
    }
}

impl Change {
    /// The file afterwards, where that can be told; an inner `None` is no file.
    pub fn result(&self, present: Option<Vec<u8>>) -> Option<Option<Vec<u8>>> {
        let as_text = |bytes: Option<Vec<u8>>| String::from_utf8(bytes.unwrap_or_default()).ok();
        let text = match self {
            Self::Unknown => return None,
            Self::Delete => return Some(None),
            Self::Content(text) => text.clone(),
            Self::Hunks(hunks) => patch::apply(&as_text(present)?, hunks)?,
            Self::MovedFrom(source, hunks) => patch::apply(&as_text(std::fs::read(source).ok())?, hunks)?,
            Self::Replace(replacements) => {
                replacements.iter().try_fold(as_text(present)?, |text, edit| edit.apply(text))?
            }
        };
        Some(Some(text.into_bytes()))
    }
}

fn text<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object[key].as_str())
}

impl Payload {
    pub fn parse(named: Agent, configured: Option<Event>, input: &[u8]) -> Result<Self> {
        let parsed = serde_json::from_slice::<Value>(input.strip_prefix(b"\xef\xbb\xbf").unwrap_or(input))
            .ok()
            .filter(Value::is_object);
        // After a tool and at a stop, the files say enough; and refusing a stop could go on for ever.
        let json = parsed
            .or_else(|| matches!(configured, Some(Event::Start | Event::After | Event::Stop)).then(Value::default))
            .ok_or_else(|| {
                Error::new("the hook's input is not a JSON object, so the edit could not be judged")
                    .remedy("run `cargo forge install` for this agent again")
            })?;
        // Copilot also runs Claude's hooks, and then adds only this to Claude's fields.
        let named = if named == Agent::Claude && json["timestamp"].is_string() { Agent::Copilot } else { named };
        let (agent, event) = (sender(&json).unwrap_or(named), event(&json, configured));
        let roots = json["workspace_roots"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let named_folders =
            text(&json, &["cwd"]).or_else(|| text(&json["tool_info"], &["cwd"])).into_iter().chain(roots);
        let mut folders: Vec<PathBuf> = named_folders.filter(|folder| !folder.is_empty()).map(PathBuf::from).collect();
        if folders.is_empty() {
            folders.extend(std::env::current_dir());
        }
        let mut writes = writes(&json);
        let cwd = folders.first().cloned().unwrap_or_default();
        for write in &mut writes {
            write.path = cwd.join(&write.path);
            if let Change::MovedFrom(source, _) = &mut write.change {
                *source = cwd.join(&*source);
            }
        }
        let continued = json["stop_hook_active"].as_bool().or(json["loop_count"].as_u64().map(|count| count > 0));
        let session =
            text(&json, &["session_id", "sessionId", "conversation_id", "trajectory_id"]).unwrap_or("").to_owned();
        Ok(Self {
            agent,
            event,
            event_name: text(&json, &["hook_event_name"]).unwrap_or("").to_owned(),
            session,
            folders,
            writes,
            is_continuation: continued == Some(true),
            reports_continuations: continued.is_some(),
        })
    }
}

fn has_any(json: &Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| json.get(key).is_some())
}

/// The agent whose own fields the payload has.
fn sender(json: &Value) -> Option<Agent> {
    let signs: [(Agent, &[&str]); 3] = [
        (Agent::Windsurf, &["agent_action_name"]),
        (Agent::Cursor, &["workspace_roots", "cursor_version"]),
        (Agent::Copilot, &["toolName", "sessionId", "stopReason"]),
    ];
    signs.into_iter().find(|(_, keys)| has_any(json, keys)).map(|(agent, _)| agent)
}

fn event(json: &Value, configured: Option<Event>) -> Option<Event> {
    let name = text(json, &["hook_event_name", "hookEventName", "agent_action_name"]).map(str::to_lowercase);
    match name.as_deref() {
        Some("sessionstart") => Some(Event::Start),
        Some("pretooluse" | "beforetool" | "pre_write_code") => Some(Event::Before),
        Some("posttooluse" | "posttoolusefailure" | "aftertool" | "post_write_code" | "post_run_command") => {
            Some(Event::After)
        }
        Some("stop" | "subagentstop" | "agentstop" | "afteragent" | "post_cascade_response") => Some(Event::Stop),
        None if has_any(json, &["toolResult"]) => Some(Event::After),
        None if has_any(json, &["toolName", "tool_name"]) => configured.or(Some(Event::Before)),
        None if has_any(json, &["stopReason", "stop_hook_active"]) => configured.or(Some(Event::Stop)),
        _ => configured,
    }
}

fn writes(json: &Value) -> Vec<Write> {
    let tool = text(json, &["tool_name", "toolName", "agent_action_name"]).unwrap_or("").to_lowercase();
    let given =
        ["tool_input", "toolArgs", "tool_info"].iter().find_map(|key| json.get(key)).cloned().unwrap_or_default();
    let input = given.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(given);
    // Under Claude's hooks, Copilot sends a patch as `Edit`.
    if tool.contains("patch") || input.as_str().is_some_and(|text| text.contains("*** Begin Patch")) {
        let patch = input.as_str().or_else(|| text(&input, &["command", "input", "patch", "patchText"]));
        return patch.map(patch::parse).unwrap_or_default();
    }
    // VS Code makes several edits in one call.
    let each = input["replacements"].as_array().map_or(std::slice::from_ref(&input), Vec::as_slice);
    each.iter().filter_map(|input| write(&tool, input)).collect()
}

fn write(tool: &str, input: &Value) -> Option<Write> {
    let only_reads = text(input, &["command"]) == Some("view")
        || !["write", "edit", "replace", "create", "delete"].iter().any(|verb| tool.contains(verb));
    let path =
        text(input, &["file_path", "path", "filePath", "notebook_path", "target_file"]).filter(|_| !only_reads)?;
    let replacement = |edit: &Value| {
        let everywhere = edit["replace_all"] == true
            || edit["replaceAll"] == true
            || edit["allow_multiple"] == true
            || edit["expected_replacements"].as_u64() > Some(1);
        let (old, new) = text(edit, &["old_string", "old_str", "oldString"])
            .zip(text(edit, &["new_string", "new_str", "newString"]))?;
        Some(Replacement { old: old.to_owned(), new: new.to_owned(), everywhere })
    };
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let change = match text(input, &["content", "contents", "file_text"]) {
        _ if tool.contains("delete") => Change::Delete,
        Some(content) => Change::Content(content.to_owned()),
        None => edits.iter().map(replacement).collect::<Option<_>>().map_or(Change::Unknown, Change::Replace),
    };
    Some(Write { path: path.into(), change })
}
