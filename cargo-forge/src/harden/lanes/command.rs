//! An agent's command line as a lane.

use super::presets::{Invocation, allowed_programs};
use crate::config;
use crate::error::{Error, Result};
use crate::harden::lane::{Agent, Job, Meter, Reports, Role};
use crate::process::{self, Limits};
use crate::report::tail;
use crate::{files, platform};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const DEFAULT_SECONDS: u64 = 1800;
/// Linux takes no single argument over 128 KiB.
const LONGEST_ARGUMENT: usize = 100_000;

const NOT_JSON: &str = "its output is not JSON";

pub struct Program {
    preset: Option<&'static Invocation>,
    spec: config::Lane,
    root: PathBuf,
}

impl Program {
    pub fn new(preset: Option<&'static Invocation>, spec: &config::Lane, root: &Path) -> Self {
        Self { preset, spec: spec.clone(), root: root.to_owned() }
    }

    fn words(&self, role: Role) -> Vec<&str> {
        let Some(preset) = self.preset.filter(|_| self.spec.command.is_empty()) else {
            return self.spec.command.iter().map(String::as_str).collect();
        };
        let model = self.spec.model.iter().flat_map(|model| ["--model", model]);
        let rights = if role == Role::Auditor { preset.reading } else { preset.editing };
        preset.always.iter().copied().chain(model).chain(rights.iter().copied()).collect()
    }

    fn command(&self, job: &Job<'_>, words: &[&str], prompt_file: &Path) -> Result<Command> {
        let makers_key = match words[0] {
            "claude" if self.preset.is_some() => Some("ANTHROPIC_API_KEY"),
            "codex" if self.preset.is_some() => Some("OPENAI_API_KEY"),
            _ => None,
        };
        let own_key = self.spec.key_env.as_deref().or(makers_key);
        let mut command = job.isolation.agent_command(&self.program()?, job, own_key);
        // A placeholder is a whole argument, so no text of the user's ever meets a shell.
        for word in &words[1..] {
            match *word {
                "{prompt}" if job.prompt.len() > LONGEST_ARGUMENT || job.prompt.contains('\0') => {
                    command.arg(format!("Read {} and follow the instructions in it.", prompt_file.display()))
                }
                "{prompt}" => command.arg(job.prompt),
                "{prompt_file}" => command.arg(prompt_file),
                "{model}" => command.arg(self.spec.model.as_deref().unwrap_or("")),
                word => command.arg(word),
            };
        }
        let is_as_preset = self.spec.command.is_empty() && job.role != Role::Auditor;
        if let Some(preset) = self.preset.filter(|preset| is_as_preset && !preset.allowing.is_empty()) {
            command.args(allowed_programs(job.test_commands).iter().map(|it| preset.allowing.replace("PROGRAM", it)));
        }
        command.env("FORGE_ROLE", job.role.as_str()).env("FORGE_ROUND", job.round.to_string());
        if let Some(preset) = self.preset.filter(|_| job.role == Role::Auditor) {
            command.envs(preset.reading_env.iter().copied());
        }
        Ok(command)
    }

    fn program(&self) -> Result<PathBuf> {
        let name = self.words(Role::Builder).first().copied().unwrap_or_default();
        let found = if name.contains('/') {
            Some(self.root.join(name)).filter(|path| platform::is_executable(path))
        } else {
            platform::find_program(name)
        };
        found.ok_or_else(|| {
            Error::new(format!("`{name}` is not a program here"))
                .remedy("install it and put it on PATH, or name another lane")
        })
    }
}

impl Agent for Program {
    fn full_prompt(&self, job: &Job<'_>) -> Result<String> {
        Ok(match self.preset.is_some_and(|preset| preset.expands_at_signs) && job.prompt.contains('@') {
            true => format!(
                "Each at sign below has gained a backslash before it, which is not part of the text.\n\n{}",
                job.prompt.replace('@', "\\@")
            ),
            false => job.prompt.to_owned(),
        })
    }

    fn reports(&self) -> Reports {
        self.preset.map_or(Reports::Nothing, |preset| preset.reports)
    }

    fn ask(&self, job: &Job<'_>, meter: &Meter) -> Result<String> {
        let scratch = files::scratch_dir("prompt")?;
        let file = scratch.path().join("prompt.md");
        files::write(&file, job.prompt.as_bytes())?;
        let words = self.words(job.role);
        let has_placeholder = words.iter().any(|word| ["{prompt}", "{prompt_file}"].contains(word));
        let input = if has_placeholder { "" } else { job.prompt };
        let own_limit = Duration::from_secs(self.spec.time_limit.unwrap_or(DEFAULT_SECONDS));
        let time = job.time.map_or(own_limit, |left| left.min(own_limit));
        let limits = Limits { output_bytes: 32 << 20, ..Limits::time(time) };
        let finished = process::run_with_input(&mut self.command(job, &words, &file)?, &limits, input.into())?;
        let answer = match self.preset {
            // Gemini reports a failure on standard error.
            Some(_) if finished.stdout.trim().is_empty() => {
                read_events(finished.stderr.find("{\n").map_or("", |at| &finished.stderr[at..]), meter)
            }
            Some(_) => read_events(&finished.stdout, meter),
            None => Ok(finished.stdout.clone()),
        };
        if !finished.succeeded() {
            let reason = answer.err().filter(|reason| !reason.starts_with(NOT_JSON));
            let reason =
                reason.map_or_else(|| format!("\n{}", tail(&finished.log(), 10)), |reason| format!(": {reason}"));
            return Err(Error::new(format!("`{}` {}{reason}", words[0], finished.ending)));
        }
        answer.map_err(|problem| Error::new(format!("`{}` reported an error: {problem}", words[0])))
    }

    fn has_tools(&self) -> bool {
        true
    }

    fn examine(&self) -> Result<String> {
        Ok(self.program()?.display().to_string())
    }
}

/// The presets print one JSON object, or one event on each line. Their field names do not clash.
fn read_events(output: &str, meter: &Meter) -> std::result::Result<String, String> {
    let whole = serde_json::from_str::<Value>(output).map(|event| vec![event]);
    let events = whole.unwrap_or_else(|_| output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect());
    let mut answer = String::new();
    let mut problem = events.is_empty().then(|| format!("{NOT_JSON}: {}", tail(output, 3)));
    for event in &events {
        let kind = event["type"].as_str().unwrap_or("");
        let said = match kind {
            "item.completed" if event["item"]["type"] == "agent_message" => &event["item"]["text"],
            "assistant.message" => &event["data"]["content"],
            "text" => &event["part"]["text"],
            _ if event["result"].is_string() => &event["result"],
            _ => &event["response"],
        };
        if let Some(text) = said.as_str().filter(|text| !text.is_empty()) {
            (answer, problem) = (text.to_owned(), None);
        }
        meter.add(event["total_cost_usd"].as_f64().or(event["part"]["cost"].as_f64()), tokens(event));
        let exited_badly = event["exitCode"].as_i64().is_some_and(|code| code != 0);
        if event["is_error"] == true
            || ["turn.failed", "error", "session.error"].contains(&kind)
            || event["error"].is_object()
            || exited_badly
        {
            let places = ["/error/data/message", "/error/message", "/data/message", "/message", "/result"];
            let reason = places.iter().find_map(|place| event.pointer(place)?.as_str());
            // A closing event may have only the status.
            problem = reason.map(str::to_owned).or(problem).or_else(|| Some(tail(&event.to_string(), 1)));
        }
    }
    problem.map_or(Ok(answer), Err)
}

/// Of input, and of output with reasoning, where `event` has the totals of a turn.
fn tokens(event: &Value) -> [Option<f64>; 2] {
    let models = event["stats"]["models"].as_object().into_iter().flatten().map(|(_, model)| &model["tokens"]);
    let counts: Vec<&Value> = [&event["usage"], &event["part"]["tokens"]].into_iter().chain(models).collect();
    let sum = |keys: &str| {
        counts.iter().flat_map(|it| keys.split(' ').filter_map(|key| it[key].as_f64())).reduce(|a, b| a + b)
    };
    // Gemini gives both `prompt` and the share of it that was not cached.
    let input = sum("prompt").or(sum("input_tokens cache_creation_input_tokens cache_read_input_tokens input"));
    [input, sum("output_tokens output reasoning candidates thoughts")]
}
