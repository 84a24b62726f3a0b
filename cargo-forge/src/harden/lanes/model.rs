//! A model as a lane. It has no tools, so this picks what it reads and makes the edits that it asks for.

use super::http::Client;
use super::reply::{self, Change};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::harden::lane::{Agent, Job, Meter, Role};
use crate::harden::prompts::fenced;
use crate::paths;
use crate::tree::Tree;
use std::collections::BTreeMap;

/// Code is denser than prose, so this errs on the short side.
const BYTES_PER_TOKEN: usize = 3;
const MOST_EDITS: usize = 40;
const LARGEST_EDIT: usize = 256 << 10;

pub struct Model(Client);

impl Model {
    pub fn new(client: Client) -> Self {
        Self(client)
    }
}

impl Agent for Model {
    /// The files to read, in order, as far as they fit whole; then the prompt.
    fn full_prompt(&self, job: &Job<'_>) -> Result<String> {
        let window = self.0.context_tokens().saturating_sub(self.0.reply_tokens()).saturating_mul(BYTES_PER_TOKEN);
        let mut room = window.checked_sub(job.prompt.len()).ok_or_else(|| {
            Error::new(format!("the prompt of {} bytes does not fit the model's window", job.prompt.len()))
                .remedy("raise the lane's `context`, or narrow the work with --path")
        })?;
        let tree = Tree::open(job.workspace);
        let mut context = String::new();
        for path in job.reading {
            let Some(text) = tree.text(path).ok().flatten() else { continue };
            let shown = format!("File {path}:\n{}\n", fenced(&text));
            if let Some(left) = room.checked_sub(shown.len()) {
                (room, context) = (left, context + &shown);
            }
        }
        Ok(job.isolation.redact(&(context + job.prompt)))
    }

    fn ask(&self, job: &Job<'_>, meter: &Meter) -> Result<String> {
        let answer = self.0.complete(job.prompt, &reply::schema(job.role), job.time, meter)?;
        if job.role != Role::Builder {
            return Ok(answer);
        }
        let work = reply::work(&answer)?;
        for edit in plan(&Tree::open(job.workspace), &work.edits)? {
            edit.apply(job.workspace)?;
        }
        let disputes = work
            .disputes
            .iter()
            .map(|dispute| format!("{} {}: {}\n", reply::DISPUTE, dispute.test, dispute.reason.replace('\n', " ")));
        Ok(std::iter::once(format!("{answer}\n")).chain(disputes).collect())
    }

    fn has_tools(&self) -> bool {
        false
    }

    fn reports(&self) -> crate::harden::lane::Reports {
        self.0.reports()
    }

    fn examine(&self) -> Result<String> {
        self.0.examine()
    }
}

/// All of the changes, or none.
fn plan(tree: &Tree, changes: &[Change]) -> Result<Vec<Edit>> {
    if changes.len() > MOST_EDITS || changes.iter().any(|change| change.replace.len() > LARGEST_EDIT) {
        return Err(Error::new(format!(
            "a reply may make {MOST_EDITS} edits of {} KiB each, at most",
            LARGEST_EDIT >> 10
        )));
    }
    let mut files: BTreeMap<String, String> = BTreeMap::new();
    for change in changes {
        let path = paths::join("", &change.path);
        if path.is_empty()
            || paths::is_outside(&path)
            || paths::is_outside(&change.path)
            || path.split('/').any(|step| [".git", "node_modules"].contains(&step))
        {
            return Err(Error::new(format!("the edit to {} is outside the project", change.path)));
        }
        let on_disk = String::from_utf8(tree.bytes(&path)?.unwrap_or_default().to_vec())
            .map_err(|_| Error::new(format!("{path} is not UTF-8 text")))?;
        let text = files.entry(path.clone()).or_insert(on_disk);
        let ended = |part: &str| {
            if text.contains("\r\n") { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() }
        };
        let (find, replace) = (ended(&change.find), ended(&change.replace));
        *text = match text.matches(&find).count() {
            _ if find.is_empty() => replace,
            1 => text.replacen(&find, &replace, 1),
            times => {
                return Err(Error::new(format!(
                    "the text to find occurs {times} times in {path}, and must occur once:\n{find}"
                )));
            }
        };
    }
    Ok(files.into_iter().map(|(path, text)| Edit::write(path, text)).collect())
}
