//! Warns when a change lowers a coverage threshold, or disables a hook of git or of an agent.

use super::{ChangedFile, graded};
use crate::paths;
use crate::report::{Finding, Place};
use crate::severity::Severity;
use regex::Regex;
use std::sync::LazyLock;

static FLOOR: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"fail[-_]under(?:-\w+)?|minimum_coverage\w*|min[-_]?coverage|branches|branch|functions|lines|line|statements|target";
    Regex::new(&format!(r#"\b({names})\b["']?[ \t]*[=: (][ \t]*["']?(\d+(?:\.\d+)?)"#)).expect("the pattern is valid")
});
/// Folders and files that tell git or an agent which hooks to run.
const HOOK_SETTINGS: [&str; 13] = [
    ".claude/",
    ".codex/",
    ".cursor/",
    ".gemini/",
    ".devin/",
    ".windsurf/",
    ".opencode/",
    ".github/hooks/",
    ".husky/",
    ".githooks/",
    ".pre-commit-config.",
    "lefthook.",
    ".overcommit.",
];

pub fn lowered(file: &ChangedFile) -> Option<Finding> {
    let (before, after) = (file.before.as_deref().unwrap_or(""), file.after.as_deref().unwrap_or(""));
    let (rule, title) = match HOOK_SETTINGS.iter().any(|start| file.path.starts_with(start)) {
        true => ("cheat/hooks-off", hooks_off(&file.path, before, after).filter(|_| !file.path.ends_with(".md"))?),
        false => {
            ("cheat/coverage-lowered", floor_lowered(&file.path, before, after).filter(|_| !file.removed.is_empty())?)
        }
    };
    Some(graded(rule, Severity::Low, title).at(Place::file(&file.path)).remedy("check that a person meant this"))
}

fn floor_lowered(path: &str, before: &str, after: &str) -> Option<String> {
    let is_about_coverage = ["overage", "fail_under", "fail-under"].iter().any(|word| before.contains(word))
        || ["cov", "nyc", "c8"].iter().any(|word| paths::file_name(path).contains(word));
    let is_settings = super::source::language_of(path).is_none()
        || ["config", "helper", "file"].iter().any(|word| path.contains(word));
    (is_about_coverage && is_settings && !path.ends_with(".md")).then_some(())?;
    let floors = |text| {
        FLOOR.captures_iter(text).filter_map(|found| Some((found.get(1)?.as_str(), found[2].parse::<f64>().ok()?)))
    };
    let mut now: Vec<(&str, f64)> = floors(after).collect();
    floors(before).filter(|(_, floor)| *floor <= 100.0).find_map(|(name, floor)| {
        match now.iter().position(|(other, _)| *other == name).map(|at| now.remove(at).1) {
            Some(lower) => (lower < floor).then(|| format!("the coverage floor `{name}` went from {floor} to {lower}")),
            None => Some(format!("the coverage floor `{name}` of {floor} is gone")),
        }
    })
}

fn hooks_off(path: &str, before: &str, after: &str) -> Option<String> {
    let is_a_script = path.starts_with(".husky/") || path.starts_with(".githooks/");
    let hooks = |text: &str| {
        let live = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let marks = |line: &str| {
            ["\"command\":", "\"bash\":", "- id:", "run:", "cargo-forge"]
                .iter()
                .map(|it| line.matches(it).count())
                .sum::<usize>()
        };
        live.take_while(|line| *line != "exit 0").map(|line| if is_a_script { 1 } else { marks(line) }).sum::<usize>()
    };
    let is_disabled = |text: &str| {
        let text: String = text.split_whitespace().collect();
        ["\"disableAllHooks\":true", "hooks=false", "stages:[manual]", "skip:true"]
            .iter()
            .map(|it| text.matches(it).count())
            .sum::<usize>()
    };
    (hooks(after) < hooks(before) || is_disabled(after) > is_disabled(before))
        .then(|| "a hook was removed or switched off".to_owned())
}
