//! From a lane's name to something that can be asked. Nothing here starts unless it was named.

mod breaker;
mod command;
mod http;
mod model;
mod presets;
pub mod reply;

pub use breaker::FINDINGS_FILE;

use super::builtin::Builtin;
use super::lane::{Agent, Breaker, Job, Meter, Reports};
use crate::config::{self, Api, Config};
use crate::error::{Error, Result};
use std::path::Path;

pub const BUILTIN: &str = "builtin";

const FAMILIES: [(&str, &[&str]); 8] = [
    ("claude", &["claude", "anthropic", "opus", "sonnet", "haiku"]),
    ("gpt", &["gpt", "codex"]),
    ("gemini", &["gemini", "gemma"]),
    ("qwen", &["qwen"]),
    ("deepseek", &["deepseek"]),
    ("mistral", &["stral"]),
    ("grok", &["grok"]),
    ("llama", &["llama-", "llama2", "llama3", "llama4"]),
];

pub struct Lane {
    pub name: String,
    /// Models of one family share their blind spots.
    pub family: String,
    pub key_env: Option<String>,
    pub agent: Box<dyn Agent>,
    pub meter: Meter,
    is_local: bool,
}

impl Lane {
    /// `name` is a `[lane.NAME]` of config, a preset with an optional `:MODEL`, or `cmd:COMMAND`.
    pub fn named(name: &str, config: &Config, root: &Path, local_only: bool) -> Result<Self> {
        let mut spec = spec_of(name, config)?;
        let known = || presets::names().chain(config.lane.keys().map(String::as_str));
        let find = |preset: &str| presets::named(preset).ok_or_else(|| config::unknown_word("lane", preset, known()));
        let preset = spec.preset.as_deref().map(find).transpose()?;
        if let Some(presets::Preset::Server { api, url, key_env }) = preset {
            // Few servers other than OpenAI's own speak Responses.
            let is_compatible = *api == Api::Responses && spec.url.is_some();
            spec.api = spec.api.or(Some(if is_compatible { Api::OpenAi } else { *api }));
            spec.url = spec.url.or_else(|| Some((*url).to_owned()));
            spec.key_env = spec.key_env.or_else(|| key_env.map(str::to_owned));
        }
        let (agent, is_local): (Box<dyn Agent>, bool) = match (&spec.url, preset) {
            (Some(url), _) if spec.command.is_empty() => {
                let client = http::Client::new(name, spec.api.unwrap_or(Api::OpenAi), url, &spec)?;
                let is_local = client.is_local(local_only)?;
                (Box::new(model::Model::new(client)), is_local)
            }
            (None, Some(presets::Preset::Program(program))) => {
                (Box::new(command::Program::new(Some(program), &spec, root)), spec.local)
            }
            (None, _) if !spec.command.is_empty() => (Box::new(command::Program::new(None, &spec, root)), spec.local),
            _ => {
                return Err(Error::new(format!("the lane `{name}` needs either a command or a url"))
                    .remedy(format!("give one of `preset`, `command` and `url` in {}", config::PATH)));
            }
        };
        if local_only && !is_local {
            return Err(Error::new(format!(
                "--local-only refuses the lane `{name}`, which may send code off this machine"
            ))
            .remedy("use a server on localhost, or set `local = true` on a command that you know stays here"));
        }
        Ok(Self {
            name: name.to_owned(),
            family: family_of(name, &spec),
            key_env: spec.key_env,
            agent,
            meter: Meter::with_prices(spec.input_price.zip(spec.output_price).map(<[f64; 2]>::from)),
            is_local,
        })
    }

    /// Fails if a limit on the cost could not be kept. What runs on this machine is free.
    pub fn require_a_known_cost(&self) -> Result<()> {
        let (what, remedy) = match self.agent.reports() {
            _ if self.is_local => return Ok(()),
            Reports::Tokens if self.meter.prices.is_none() => (
                "tokens and no cost",
                format!(
                    "give it `input-price` and `output-price` in a [lane.NAME] of {}, or use --time-limit",
                    config::PATH
                ),
            ),
            Reports::Nothing => ("neither tokens nor a cost", "use --time-limit or --rounds".to_owned()),
            Reports::Cost | Reports::Tokens => return Ok(()),
        };
        Err(Error::new(format!("--max-cost cannot be kept: the lane `{}` reports {what}", self.name)).remedy(remedy))
    }

    /// Asks the lane, and keeps keys out of all that comes back.
    pub fn ask(&self, job: &Job<'_>) -> Result<String> {
        let prompt = &self.agent.full_prompt(job)?;
        let answer = match self.agent.ask(&Job { prompt, ..*job }, &self.meter) {
            Ok(answer) => Ok(job.isolation.redact(&answer)),
            Err(error) => Err(Error { message: job.isolation.redact(&error.message), ..error }),
        };
        (job.transcript)(prompt, answer.as_ref().unwrap_or_else(|error| &error.message));
        answer
    }
}

/// The Breaker called `name`: the built-in one, or a [`Lane`].
pub fn breaker(name: &str, config: &Config, root: &Path, local_only: bool) -> Result<Box<dyn Breaker>> {
    Ok(if name == BUILTIN { Box::new(Builtin) } else { Box::new(Lane::named(name, config, root, local_only)?) })
}

fn spec_of(name: &str, config: &Config) -> Result<config::Lane> {
    let (head, tail) = name.split_once(':').map_or((name, None), |(head, tail)| (head, Some(tail.to_owned())));
    Ok(match (config.lane.get(head), &tail) {
        (Some(spec), _) => config::Lane { model: tail.or_else(|| spec.model.clone()), ..spec.clone() },
        (None, Some(line)) if head == "cmd" => {
            let open_quote = || Error::new(format!("`{line}` has an open quote")).remedy("close it");
            config::Lane { command: shlex::split(line).ok_or_else(open_quote)?, ..config::Lane::default() }
        }
        (None, _) => config::Lane { preset: Some(head.to_owned()), model: tail, ..config::Lane::default() },
    })
}

fn family_of(name: &str, spec: &config::Lane) -> String {
    let described = spec.model.as_deref().or(spec.preset.as_deref()).unwrap_or(name).to_lowercase();
    let known = FAMILIES.iter().find(|(_, signs)| signs.iter().any(|sign| described.contains(sign)));
    spec.family.clone().or(known.map(|(family, _)| (*family).to_owned())).unwrap_or(described)
}
