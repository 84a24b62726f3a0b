//! Agents' command lines and model servers, as their documentation gives them.

use crate::config::Api;

pub enum Preset {
    Program(Invocation),
    Server { api: Api, url: &'static str, key_env: Option<&'static str> },
}

/// Without `{prompt}` among its words, a program reads the prompt from standard input.
pub struct Invocation {
    pub always: &'static [&'static str],
    pub editing: &'static [&'static str],
    pub reading: &'static [&'static str],
    pub reading_env: &'static [(&'static str, &'static str)],
}

const RUNNERS_FOR_CLAUDE: &str = "Bash(cargo test *),Bash(cargo check *),Bash(cargo forge *),Bash(pytest *),Bash(npm test *),Bash(go test *),Bash(rspec *),Bash(bundle exec *)";

const fn program(
    always: &'static [&'static str],
    editing: &'static [&'static str],
    reading: &'static [&'static str],
) -> Preset {
    Preset::Program(Invocation { always, editing, reading, reading_env: &[] })
}

static PRESETS: [(&str, Preset); 11] = [
    (
        "claude",
        program(
            &["claude", "-p", "--output-format", "json"],
            &["--permission-mode", "acceptEdits", "--allowedTools", RUNNERS_FOR_CLAUDE],
            &["--tools", "Read,Grep,Glob", "--disallowedTools", "mcp__*"],
        ),
    ),
    (
        "codex",
        program(
            &["codex", "exec", "--json", "--skip-git-repo-check"],
            &["--sandbox", "workspace-write", "-"],
            &["--sandbox", "read-only", "-"],
        ),
    ),
    (
        "gemini",
        program(
            &["gemini", "-o", "json", "--skip-trust", "-p", "Follow the instructions above."],
            &["--approval-mode", "auto_edit"],
            &["--approval-mode", "default"],
        ),
    ),
    (
        "cursor",
        program(
            &["agent", "--output-format", "json", "--trust"],
            &["-p", "{prompt}"],
            &["--mode", "ask", "-p", "{prompt}"],
        ),
    ),
    (
        "copilot",
        program(
            &["copilot", "--no-ask-user", "--output-format=json", "-p", "{prompt}"],
            &["--allow-tool=write"],
            &["--deny-tool=write,shell"],
        ),
    ),
    (
        "opencode",
        Preset::Program(Invocation {
            always: &["opencode", "run", "--format", "json"],
            editing: &["--auto", "Follow the instructions below."],
            reading: &["Follow the instructions below."],
            reading_env: &[("OPENCODE_CONFIG_CONTENT", r#"{"permission":{"edit":"deny","bash":"deny"}}"#)],
        }),
    ),
    ("llama", Preset::Server { api: Api::OpenAi, url: "http://127.0.0.1:8080/v1", key_env: None }),
    ("ollama", Preset::Server { api: Api::Ollama, url: "http://127.0.0.1:11434", key_env: None }),
    ("openai", Preset::Server { api: Api::OpenAi, url: "https://api.openai.com/v1", key_env: Some("OPENAI_API_KEY") }),
    (
        "openrouter",
        Preset::Server { api: Api::OpenAi, url: "https://openrouter.ai/api/v1", key_env: Some("OPENROUTER_API_KEY") },
    ),
    (
        "anthropic",
        Preset::Server { api: Api::Anthropic, url: "https://api.anthropic.com", key_env: Some("ANTHROPIC_API_KEY") },
    ),
];

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    PRESETS.iter().map(|(name, _)| *name)
}

pub fn named(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|(known, _)| *known == name).map(|(_, preset)| preset)
}
