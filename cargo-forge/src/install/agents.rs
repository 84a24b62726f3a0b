//! Each agent's hook file, edited in place so that its comments and layout stay.

use super::read;
use crate::bundle;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::hook::Agent;
use crate::hook::payload::Event;
use crate::repo::Repo;
use clap::ValueEnum;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::{Value, json};

pub(super) const SHARED_SKILLS: &str = ".agents/skills";
const HANDLER: &str = "cargo-forge hook ";
/// In seconds. The stop hook gets longer, because it runs tests.
const TIME_LIMIT: u32 = 30;
const STOP_TIME_LIMIT: u32 = 600;

struct Layout {
    file: &'static str,
    skills: &'static str,
    /// The agent's name for an event, ours, and the tools that it is for.
    events: &'static [(&'static str, Event, &'static str)],
}

fn layout(agent: Agent) -> Layout {
    let (file, skills, events): (_, _, &[_]) = match agent {
        Agent::Claude => (
            ".claude/settings.json",
            ".claude/skills",
            &[
                ("SessionStart", Event::Start, ""),
                ("PreToolUse", Event::Before, "Edit|Write|MultiEdit|NotebookEdit"),
                ("PostToolUse", Event::After, "Edit|Write|MultiEdit|NotebookEdit|Bash|PowerShell"),
                ("PostToolUseFailure", Event::After, "Bash|PowerShell"),
                ("Stop", Event::Stop, ""),
            ],
        ),
        Agent::Codex => (
            ".codex/hooks.json",
            SHARED_SKILLS,
            &[
                ("SessionStart", Event::Start, ""),
                ("PreToolUse", Event::Before, "apply_patch"),
                ("PostToolUse", Event::After, "apply_patch|Bash"),
                ("Stop", Event::Stop, ""),
            ],
        ),
        Agent::Gemini => (
            ".gemini/settings.json",
            SHARED_SKILLS,
            &[
                ("SessionStart", Event::Start, ""),
                ("BeforeTool", Event::Before, "write_file|replace"),
                ("AfterTool", Event::After, "write_file|replace|run_shell_command"),
                ("AfterAgent", Event::Stop, ""),
            ],
        ),
        Agent::Cursor => (
            ".cursor/hooks.json",
            SHARED_SKILLS,
            &[
                ("sessionStart", Event::Start, ""),
                ("preToolUse", Event::Before, "Write|StrReplace|Delete"),
                ("postToolUse", Event::After, "Write|StrReplace|Delete|Shell"),
                ("stop", Event::Stop, ""),
            ],
        ),
        Agent::Copilot => (
            ".github/hooks/cargo-forge.json",
            SHARED_SKILLS,
            &[
                ("sessionStart", Event::Start, ""),
                ("preToolUse", Event::Before, ""),
                ("postToolUse", Event::After, ""),
                ("agentStop", Event::Stop, ""),
            ],
        ),
        Agent::Windsurf => (
            ".windsurf/hooks.json",
            ".windsurf/skills",
            &[
                ("pre_write_code", Event::Before, ""),
                ("post_write_code", Event::After, ""),
                ("post_run_command", Event::After, ""),
            ],
        ),
        Agent::Devin => (
            ".devin/hooks.v1.json",
            SHARED_SKILLS,
            &[
                ("SessionStart", Event::Start, ""),
                ("PreToolUse", Event::Before, "^(write|edit|notebook_edit|apply_patch)$"),
                ("PostToolUse", Event::After, "^(exec|write|edit|notebook_edit|apply_patch)$"),
                ("Stop", Event::Stop, ""),
            ],
        ),
        Agent::Opencode => (".opencode/plugins/cargo-forge.js", SHARED_SKILLS, &[]),
    };
    Layout { file, skills, events }
}

fn entry(agent: Agent, event: Event, tools: &str) -> Value {
    let seconds = if event == Event::Stop { STOP_TIME_LIMIT } else { TIME_LIMIT };
    let event = format!("{event:?}").to_lowercase();
    let command = format!("{HANDLER}{} --event {event}", agent.name());
    // Copilot, which runs Claude's hooks too, refuses every tool when one fails. That would stop a teammate who has no binary.
    let if_installed = format!("command -v cargo-forge >/dev/null || exit 0; {command}");
    let group = |command: &str, timeout: u32| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
    let mut entry = match agent {
        Agent::Claude => group(&if_installed, seconds),
        Agent::Codex | Agent::Devin | Agent::Opencode => group(&command, seconds),
        Agent::Gemini => group(&command, seconds * 1000),
        Agent::Cursor => json!({ "command": command, "timeout": seconds }),
        Agent::Copilot => json!({
            "type": "command",
            "timeoutSec": seconds,
            "bash": if_installed,
            "powershell": format!("if (Get-Command cargo-forge -ErrorAction SilentlyContinue) {{ {command}; exit $LASTEXITCODE }}"),
        }),
        Agent::Windsurf => json!({ "command": command, "show_output": true }),
    };
    if !tools.is_empty() {
        entry["matcher"] = json!(tools);
    }
    entry
}

fn as_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(as_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), as_input(value))).collect())
        }
    }
}

/// Takes our handler out of one entry, and the entry too unless the user has put others into it.
fn strip(entry: CstNode) {
    let is_ours = |node: &CstNode| node.to_serde_value().is_some_and(|value| value.to_string().contains(HANDLER));
    let group = entry
        .as_object()
        .and_then(|entry| entry.array_value("hooks"))
        .map(|group| group.elements())
        .unwrap_or_default();
    match group.iter().all(is_ours) {
        true if is_ours(&entry) => entry.remove(),
        _ => group.into_iter().filter(is_ours).for_each(CstNode::remove),
    }
}

fn configured(repo: &Repo, agent: Agent, remove: bool) -> Result<Edit> {
    let Layout { file, events, .. } = layout(agent);
    let text = read(repo, file)?;
    if remove && !text.as_ref().is_some_and(|text| text.contains(HANDLER)) {
        return Ok(Edit { path: file.into(), content: text.map(String::into_bytes) });
    }
    if agent == Agent::Opencode {
        return Ok(Edit { path: file.into(), content: (!remove).then(|| bundle::file("install/opencode.js").into()) });
    }
    let text = text.unwrap_or_default();
    let (mark, text) = text.split_at(if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 });
    let root = CstRootNode::parse(text, &ParseOptions::default())
        .map_err(|error| Error::syntax(file, error.line_display(), error.kind()))?;
    let misshapen = |what: &str| {
        Error::new(format!("{what} in {file} does not have the documented type"))
            .remedy("correct it, then run this again")
    };
    let settings = root.object_value_or_create().ok_or_else(|| misshapen("the top level"))?;
    if matches!(agent, Agent::Cursor | Agent::Copilot) && settings.get("version").is_none() {
        settings.append("version", as_input(&json!(1)));
    }
    let hooks = match agent {
        Agent::Devin => settings.clone(),
        _ => settings.object_value_or_create("hooks").ok_or_else(|| misshapen("`hooks`"))?,
    };
    for (theirs, ours, tools) in events {
        let (list, wanted) =
            (hooks.array_value_or_create(theirs).ok_or_else(|| misshapen(theirs))?, entry(agent, *ours, tools));
        if !remove && list.elements().iter().any(|entry| entry.to_serde_value().as_ref() == Some(&wanted)) {
            continue;
        }
        list.elements().into_iter().for_each(strip);
        if !remove {
            list.append(as_input(&wanted));
        } else if list.elements().is_empty() {
            hooks.get(theirs).into_iter().for_each(|event| event.remove());
        }
    }
    if hooks.properties().is_empty() {
        settings.get("hooks").into_iter().for_each(|hooks| hooks.remove());
    }
    let text = root.to_string();
    let is_bare = ["{}", "{\"version\":1}"].contains(&&*text.split_whitespace().collect::<String>());
    Ok(Edit { path: file.into(), content: (!is_bare).then(|| format!("{mark}{text}").into()) })
}

/// If the agent has our hooks: their file, or what keeps them from working.
pub(super) fn health(repo: &Repo, agent: Agent) -> Option<Result<String>> {
    let file = layout(agent).file;
    let text = read(repo, file).ok()?.filter(|text| text.contains(HANDLER))?;
    let is_switched_off = text.split_whitespace().collect::<String>().contains("\"disableAllHooks\":true");
    Some(configured(repo, agent, false).and_then(|wanted| {
        match wanted.content {
            _ if is_switched_off => {
                Err(Error::new(format!("{file} switches all hooks off")).remedy("remove `disableAllHooks`"))
            }
            Some(wanted) if String::from_utf8_lossy(&wanted).lines().eq(text.lines()) => Ok(file.to_owned()),
            _ => Err(Error::new(format!("some in {file} are missing or out of date"))
                .remedy(format!("run `cargo forge install {}`", agent.name()))),
        }
    }))
}

pub(super) fn skill(folder: &str, remove: bool) -> Vec<Edit> {
    let edit = |(name, text): (String, String)| Edit {
        path: format!("{folder}/cargo-forge/{name}"),
        content: (!remove).then(|| text.into()),
    };
    bundle::folder("skill").into_iter().map(edit).collect()
}

pub(super) fn edits(repo: &Repo, agent: Agent, remove: bool) -> Result<Vec<Edit>> {
    let skills = layout(agent).skills;
    let still_reads_it = |other: &Agent| {
        *other != agent
            && layout(*other).skills == skills
            && read(repo, layout(*other).file).is_ok_and(|text| text.is_some_and(|text| text.contains(HANDLER)))
    };
    let keeps_skill = remove && Agent::value_variants().iter().any(still_reads_it);
    Ok([vec![configured(repo, agent, remove)?], if keeps_skill { Vec::new() } else { skill(skills, remove) }].concat())
}
