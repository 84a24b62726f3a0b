//! Agents' command lines and model servers, as their documentation gives them.

use crate::config::Api;
use crate::harden::lane::Reports;

pub enum Preset {
    Program(Invocation),
    Server { api: Api, url: &'static str, key_env: Option<&'static str> },
}

/// Without `{prompt}` among its words, a program reads the prompt from standard input.
pub struct Invocation {
    pub always: &'static [&'static str],
    pub editing: &'static [&'static str],
    /// The argument that lets it run commands which start with `PROGRAM`. Empty where it may run any.
    pub allowing: &'static str,
    pub reading: &'static [&'static str],
    pub reading_env: &'static [(&'static str, &'static str)],
    pub reports: Reports,
    /// It takes `@word` in a prompt for a file to put there, unless a backslash comes first.
    pub expands_at_signs: bool,
}

const PLAIN: Invocation = Invocation {
    always: &[],
    editing: &[],
    allowing: "",
    reading: &[],
    reading_env: &[],
    reports: Reports::Nothing,
    expands_at_signs: false,
};

static PRESETS: [(&str, Preset); 11] = [
    (
        "claude",
        Preset::Program(Invocation {
            always: &["claude", "-p", "--output-format", "json"],
            editing: &["--permission-mode", "acceptEdits"],
            allowing: "--allowedTools=Bash(PROGRAM *)",
            reading: &["--tools", "Read,Grep,Glob", "--disallowedTools", "mcp__*"],
            reports: Reports::Cost,
            expands_at_signs: true,
            ..PLAIN
        }),
    ),
    (
        "codex",
        Preset::Program(Invocation {
            always: &["codex", "exec", "--json", "--skip-git-repo-check"],
            editing: &["--sandbox", "workspace-write", "-"],
            reading: &["--sandbox", "read-only", "-"],
            reports: Reports::Tokens,
            ..PLAIN
        }),
    ),
    (
        "gemini",
        Preset::Program(Invocation {
            always: &["gemini", "-o", "json", "--skip-trust", "-p", "Follow the instructions above."],
            editing: &["--approval-mode", "auto_edit"],
            allowing: "--allowed-tools=run_shell_command(PROGRAM)",
            reading: &["--approval-mode", "default"],
            reports: Reports::Tokens,
            expands_at_signs: true,
            ..PLAIN
        }),
    ),
    (
        "cursor",
        Preset::Program(Invocation {
            always: &["agent", "--output-format", "json", "--trust"],
            editing: &["--force", "-p", "{prompt}"],
            reading: &["--mode", "ask", "-p", "{prompt}"],
            ..PLAIN
        }),
    ),
    (
        "copilot",
        Preset::Program(Invocation {
            always: &["copilot", "--no-ask-user", "--output-format=json", "-p", "{prompt}"],
            editing: &["--allow-tool=write"],
            allowing: "--allow-tool=shell(PROGRAM:*)",
            reading: &["--deny-tool=write,shell"],
            ..PLAIN
        }),
    ),
    (
        "opencode",
        Preset::Program(Invocation {
            always: &["opencode", "run", "--format", "json"],
            editing: &["--auto", "Follow the instructions below."],
            reading: &["Follow the instructions below."],
            reading_env: &[("OPENCODE_CONFIG_CONTENT", r#"{"permission":{"edit":"deny","bash":"deny"}}"#)],
            reports: Reports::Cost,
            ..PLAIN
        }),
    ),
    ("llama", Preset::Server { api: Api::OpenAi, url: "http://127.0.0.1:8080/v1", key_env: None }),
    ("ollama", Preset::Server { api: Api::Ollama, url: "http://127.0.0.1:11434", key_env: None }),
    (
        "openai",
        Preset::Server { api: Api::Responses, url: "https://api.openai.com/v1", key_env: Some("OPENAI_API_KEY") },
    ),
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

/// For a program of a test command, the other usual ways to run the same tests.
const RELATIVES: [(&str, &str); 5] = [
    ("pytest python python3", "pytest,python,python3,uv run,poetry run"),
    ("node jest vitest mocha npx yarn", "node,npm test,npm run,npx,pnpm,yarn"),
    ("cargo", "cargo"),
    ("go", "go"),
    ("rspec rake ruby bundle rails", "rspec,rake,ruby,bundle exec"),
];

/// How the commands start that a lane may run: those in `test_commands`, their relatives, and our own.
pub fn allowed_programs(test_commands: &str) -> std::collections::BTreeSet<String> {
    let commands = test_commands.lines().flat_map(|line| line.trim_matches(['(', ')']).split(" && "));
    let program = |command: &str| shlex::split(command)?.into_iter().find(|word| !word.contains('='));
    let mut programs: Vec<String> =
        commands.filter_map(program).filter(|it| !it.contains(['(', ')', ',', '*'])).collect();
    let is_used = |names: &str| programs.iter().any(|it| crate::seal::among(names, crate::paths::file_name(it)));
    let relatives: Vec<&str> = RELATIVES.iter().filter(|it| is_used(it.0)).flat_map(|it| it.1.split(',')).collect();
    programs.extend(relatives.into_iter().chain(["cargo-forge", "cargo forge"]).map(str::to_owned));
    programs.into_iter().collect()
}
