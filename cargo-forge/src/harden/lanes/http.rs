//! One question to a model server, in any of four dialects.

use super::reply::without_reasoning;
use crate::config::{self, Api};
use crate::error::{Error, Result};
use crate::harden::lane::{Meter, Reports};
use crate::process;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use ureq::http::Uri;

const ATTEMPTS: u32 = 4;
const DEFAULT_SECONDS: u64 = 600;
/// A deadline much further off than this would overflow the clock.
const LONGEST_REQUEST: Duration = Duration::from_hours(24 * 365);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

const DROPPED: &str = "the connection was dropped by";

#[derive(Clone)]
pub struct Client {
    name: String,
    api: Api,
    url: String,
    host: String,
    spec: config::Lane,
}

struct Response {
    status: u16,
    retry_after: Option<Duration>,
    body: String,
}

impl Response {
    /// The status and the words of an error. Some servers report one inside an answer with status 200.
    fn failure<'a>(&'a self, body: &'a Value) -> Option<(u64, &'a str)> {
        let error = [&body["error"], &body["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
        let status = match self.status {
            200 => error?["code"].as_u64().unwrap_or(200),
            status => status.into(),
        };
        Some((status, error.and_then(|error| error.as_str().or(error["message"].as_str())).unwrap_or(&self.body)))
    }
}

impl Client {
    pub fn new(name: &str, api: Api, url: &str, spec: &config::Lane) -> Result<Self> {
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains('@'));
        let host = uri.as_ref().and_then(Uri::host).ok_or_else(|| {
            Error::new(format!("the url of the lane `{name}` is not usable"))
                .remedy("write it as http://HOST:PORT/PATH, with any key in the variable that `key-env` names")
        })?;
        let url = url.trim_end_matches('/');
        let url = if matches!(api, Api::OpenAi | Api::Responses) { url } else { url.trim_end_matches("/v1") };
        let client =
            Self { name: name.to_owned(), api, url: url.to_owned(), host: host.to_owned(), spec: spec.clone() };
        if spec.model.is_none() && (api != Api::OpenAi || !client.is_loopback()) {
            return Err(Error::new(format!("the lane `{name}` names no model"))
                .remedy(format!("write `{name}:MODEL`, or set `model`")));
        }
        Ok(client)
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// A local Ollama passes some models on to another host. With `asks`, it has to say that this is none of them.
    pub fn is_local(&self, asks: bool) -> Result<bool> {
        let model = self.spec.model.as_deref().unwrap_or("");
        if !self.is_loopback() || model.ends_with("cloud") {
            return Ok(false);
        }
        if !asks || self.api != Api::Ollama && !self.url.contains(":11434") {
            return Ok(true);
        }
        let ollama = Self { url: self.url.trim_end_matches("/v1").to_owned(), ..self.clone() };
        let listing = ollama.send("/api/tags", None, Duration::from_secs(10))?.body;
        let listing: Value = serde_json::from_str(&listing).unwrap_or_default();
        let is_it = |entry: &&Value| {
            let name = entry["name"].as_str().unwrap_or("");
            [name, name.trim_end_matches(":latest")].iter().any(|name| name.eq_ignore_ascii_case(model))
        };
        let entry = listing["models"].as_array().into_iter().flatten().find(is_it);
        let entry = entry.ok_or_else(|| {
            Error::new(format!("Ollama does not list `{model}`, so it may not be local"))
                .remedy(format!("run `ollama pull {model}`"))
        })?;
        Ok(["remote_host", "remote_model"].iter().all(|key| entry[key].as_str().is_none_or(str::is_empty)))
    }

    pub fn reports(&self) -> Reports {
        if self.host == "openrouter.ai" { Reports::Cost } else { Reports::Tokens }
    }

    pub fn context_tokens(&self) -> usize {
        self.spec.context.unwrap_or(if self.is_loopback() { 16_384 } else { 100_000 })
    }

    pub fn reply_tokens(&self) -> usize {
        self.spec.max_tokens.unwrap_or((self.context_tokens() / 4).min(16_000))
    }

    /// A service counts a model's reasoning against this, and has room for it beyond the window that we fill.
    fn most_output(&self) -> usize {
        self.spec.max_tokens.unwrap_or(self.reply_tokens() * if self.is_loopback() { 1 } else { 2 })
    }

    fn key(&self) -> Result<Option<String>> {
        let read = |name: &String| {
            let key = std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            key.ok_or_else(|| {
                Error::new(format!("the lane `{}` has no key", self.name)).remedy(format!("set the variable {name}"))
            })
        };
        self.spec.key_env.as_ref().map(read).transpose()
    }

    fn request(&self, prompt: &str, schema: Option<&Value>, most: usize) -> (&'static str, Value) {
        let mut body = json!({ "model": self.spec.model.as_deref().unwrap_or("default") });
        body[if self.api == Api::Responses { "input" } else { "messages" }] =
            json!([{ "role": "user", "content": prompt }]);
        let (path, fields, with_schema) = match self.api {
            Api::OpenAi => (
                "/chat/completions",
                match self.host.as_str() {
                    "api.openai.com" => json!({ "max_completion_tokens": most }),
                    "openrouter.ai" => {
                        json!({ "max_tokens": most, "plugins": [{ "id": "context-compression", "enabled": false }] })
                    }
                    _ => json!({ "max_tokens": most }),
                },
                (
                    "response_format",
                    json!({ "type": "json_schema", "json_schema": { "name": "reply", "strict": true, "schema": schema } }),
                ),
            ),
            Api::Responses => (
                "/responses",
                json!({ "max_output_tokens": most, "store": false }),
                (
                    "text",
                    json!({ "format": { "type": "json_schema", "name": "reply", "strict": true, "schema": schema } }),
                ),
            ),
            Api::Ollama => (
                "/api/chat",
                json!({ "stream": false, "truncate": false, "shift": false, "options": { "num_ctx": self.context_tokens(), "num_predict": most } }),
                ("format", json!(schema)),
            ),
            Api::Anthropic => (
                "/v1/messages",
                json!({ "max_tokens": most }),
                ("output_config", json!({ "format": { "type": "json_schema", "schema": schema } })),
            ),
        };
        for (key, value) in fields.as_object().into_iter().flatten() {
            body[key] = value.clone();
        }
        if schema.is_some() {
            body[with_schema.0] = with_schema.1;
        }
        (path, body)
    }

    /// Runs on a thread of its own, so that Ctrl-C need not wait for the server.
    fn send(&self, path: &str, body: Option<String>, limit: Duration) -> Result<Response> {
        #[allow(deprecated, reason = "the other provider needs cmake and far longer to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect or a proxy would take the code and the key somewhere that the user did not name.
        let mut config =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_global(Some(limit));
        if self.is_loopback() {
            config = config.proxy(None);
        }
        let agent = config.build().new_agent();
        let mut request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}{path}", self.url));
        request = request.header("content-type", "application/json");
        request = match (self.key()?, self.api) {
            (key, Api::Anthropic) => {
                request.header("anthropic-version", "2023-06-01").header("x-api-key", key.unwrap_or_default())
            }
            (Some(key), _) => request.header("authorization", format!("Bearer {key}")),
            (None, _) => request,
        };
        let exchange = std::thread::spawn(move || -> std::result::Result<Response, ureq::Error> {
            let mut response = agent.run(request.body(body.unwrap_or_default())?)?;
            let retry_after = response.headers().get("retry-after").and_then(|value| wait_named(value.to_str().ok()?));
            Ok(Response {
                status: response.status().as_u16(),
                retry_after,
                body: response.body_mut().read_to_string()?,
            })
        });
        while !exchange.is_finished() {
            pause(Duration::from_millis(10))?;
        }
        exchange.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|cause| match cause {
            ureq::Error::Timeout(_) => {
                Error::new(format!("{} did not answer within {} seconds", self.host, limit.as_secs()))
                    .remedy("raise the lane's `time-limit`")
            }
            ureq::Error::Io(cause) if cause.kind() != std::io::ErrorKind::ConnectionRefused => {
                Error::new(format!("{DROPPED} {}: {cause}", self.host))
            }
            cause => Error::new(format!("cannot reach {}: {cause}", self.url))
                .remedy("start the server, or correct the lane's `url`"),
        })
    }

    pub fn complete(&self, prompt: &str, schema: &Value, time_left: Option<Duration>, meter: &Meter) -> Result<String> {
        let own_limit = Duration::from_secs(self.spec.time_limit.unwrap_or(DEFAULT_SECONDS)).min(LONGEST_REQUEST);
        let limit = time_left.map_or(own_limit, |left| left.min(own_limit));
        let (mut schema, mut attempt, mut most) = (Some(schema), 0, self.most_output());
        loop {
            attempt += 1;
            let (path, request) = self.request(prompt, schema, most);
            let response = match self.send(path, Some(request.to_string()), limit) {
                Err(error) if error.message.starts_with(DROPPED) && attempt < ATTEMPTS => {
                    pause(Duration::from_millis(250 << attempt))?;
                    continue;
                }
                response => response?,
            };
            let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
            let count =
                |keys: [&str; 3]| keys.iter().find_map(|key| body["usage"][key].as_f64().or(body[key].as_f64()));
            let keys = [
                ["prompt_tokens", "input_tokens", "prompt_eval_count"],
                ["completion_tokens", "output_tokens", "eval_count"],
            ];
            meter.add(body["usage"]["cost"].as_f64(), keys.map(count));
            let Some((status, said)) = response.failure(&body) else { return self.read(&body) };
            let wait = response.retry_after.unwrap_or(Duration::from_millis(250 << attempt));
            if status == 400 && schema.is_some() && ["schema", "format"].iter().any(|word| said.contains(word)) {
                schema = None;
            } else if status == 400 && most > self.reply_tokens() && said.contains("tokens") {
                most = self.reply_tokens();
            } else if matches!(status, 408 | 429 | 500..) && attempt < ATTEMPTS && wait <= LONGEST_WAIT {
                pause(wait)?;
            } else {
                let remedy = match said.contains("context") {
                    true => "set the lane's `context` to the server's window",
                    false => "run `cargo forge doctor`",
                };
                let said: String = said.chars().take(2000).collect();
                return Err(Error::new(format!("{} answered with error {status}: {said}", self.host)).remedy(remedy));
            }
        }
    }

    fn read(&self, body: &Value) -> Result<String> {
        let (text, ending) = match self.api {
            Api::OpenAi => (
                body["choices"][0]["message"]["content"].as_str().map(str::to_owned),
                &body["choices"][0]["finish_reason"],
            ),
            Api::Responses => {
                let blocks = response_blocks(body).filter(|block| block["type"] == "output_text");
                (
                    Some(blocks.filter_map(|block| block["text"].as_str()).collect()),
                    &body["incomplete_details"]["reason"],
                )
            }
            Api::Ollama => (body["message"]["content"].as_str().map(str::to_owned), &body["done_reason"]),
            Api::Anthropic => (
                body["content"]
                    .as_array()
                    .map(|blocks| blocks.iter().filter_map(|block| block["text"].as_str()).collect()),
                &body["stop_reason"],
            ),
        };
        let text = text.as_deref().map(without_reasoning).unwrap_or("");
        let mut refusals =
            response_blocks(body).chain([&body["choices"][0]["message"]]).filter_map(|it| it["refusal"].as_str());
        if let Some(words) = refusals.find(|words| !words.is_empty()) {
            return Err(Error::new(format!("the model refused to answer: {words}")));
        }
        match ending.as_str().unwrap_or("") {
            "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded" => {
                Err(Error::new("the reply was cut off").remedy("raise the lane's `max-tokens` and `context`"))
            }
            "refusal" | "content_filter" => Err(Error::new("the model refused to answer")),
            _ if text.is_empty() => Err(Error::new("the reply holds no answer")
                .remedy("check the lane's `api`; a reasoning model may need more `max-tokens`")),
            _ => Ok(text.to_owned()),
        }
    }

    pub fn examine(&self) -> Result<String> {
        let path = match self.api {
            Api::OpenAi | Api::Responses => "/models",
            Api::Ollama => "/api/tags",
            Api::Anthropic => "/v1/models",
        };
        let response = self.send(path, None, Duration::from_secs(10))?;
        match (response.status, &self.spec.model) {
            (200, Some(model)) if self.api == Api::Ollama && !response.body.contains(model) => {
                Err(Error::new(format!("Ollama has no model `{model}`")).remedy(format!("run `ollama pull {model}`")))
            }
            (200 | 404, _) => Ok(format!("{} answers", self.url)),
            (status, _) => Err(Error::new(format!("{} answered with error {status}", self.host))
                .remedy("check the lane's key and url")),
        }
    }
}

fn response_blocks(body: &Value) -> impl Iterator<Item = &Value> {
    body["output"].as_array().into_iter().flatten().flat_map(|item| item["content"].as_array().into_iter().flatten())
}

/// `Retry-After` holds seconds or a date.
fn wait_named(value: &str) -> Option<Duration> {
    let until_date = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(value)
            .ok()?
            .duration_since(jiff::Timestamp::now())
            .try_into()
            .ok()
    };
    value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
}

fn pause(length: Duration) -> Result<()> {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        process::check_interrupt()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Ok(())
}
