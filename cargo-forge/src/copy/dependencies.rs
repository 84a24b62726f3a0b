//! Installs into a copy what its manifests ask for beyond the user's own. cargo and go do that by themselves.
//!
//! Packages come from the manifests and never from a lane's copy, where anything may have been done to them.

use super::{Copy, Snapshot, node_modules, python, remove};
use crate::error::{Context, Error, Result};
use crate::process::{self, Limits};
use crate::report::tail;
use crate::stack::Confinement;
use crate::{files, paths, platform};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;
use toml_edit::{DocumentMut, Item};

const TIME_LIMIT: Duration = Duration::from_secs(1800);
const NODE_TABLES: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
/// A lock file, and how its package manager installs without running a package's scripts.
const NODE_MANAGERS: [(&str, &str); 4] = [
    ("pnpm-lock.yaml", "pnpm install --ignore-scripts --no-frozen-lockfile --config.confirmModulesPurge=false"),
    ("yarn.lock", "yarn install"),
    ("bun.lock", "bun install --ignore-scripts"),
    ("package-lock.json", "npm install --ignore-scripts --no-audit --no-fund --prefer-offline"),
];

/// What each manifest requires.
type Requirements = BTreeMap<String, BTreeSet<String>>;

impl Copy {
    /// Call it after [`Copy::sync`]. It does nothing unless `snapshot` requires something else than the last time.
    pub fn install_dependencies(&self, snapshot: &Snapshot, confinement: &Confinement) -> Result<()> {
        let (added, record) = (self.added_requirements(snapshot)?, self.folder.join("requirements"));
        let wanted = if added.is_empty() { String::new() } else { format!("{added:?}") };
        if std::fs::read_to_string(&record).unwrap_or_default() == wanted {
            return Ok(());
        }
        files::write(&record, b"unfinished")?;
        let named = |name: &'static str| added.keys().filter(move |path| paths::file_name(path) == name);
        let reset = || {
            remove(&python::added_packages(self))?;
            node_modules::mirror(
                self,
                named("package.json").next().is_some() || self.purpose == super::Purpose::Editing,
            )
        };
        reset().cannot(|| "prepare a copy for new packages".into())?;
        let installs: BTreeSet<_> = named("package.json").map(|manifest| self.node_install(manifest)).collect();
        for (dir, line) in installs.into_iter().chain(named("Gemfile").map(|it| (paths::parent(it), "bundle install")))
        {
            self.install(dir, line.split(' '), confinement)?;
        }
        let for_python = added.iter().filter(|(path, _)| path.ends_with(".toml") || path.ends_with(".txt"));
        for (manifest, requirements) in for_python {
            self.install_for_python(paths::parent(manifest), requirements, confinement)?;
        }
        files::write(&record, wanted.as_bytes())
    }

    fn added_requirements(&self, snapshot: &Snapshot) -> Result<Requirements> {
        let (origin, mut added) = (&self.origin, Requirements::new());
        for file in origin.checkpoint.differences(snapshot) {
            let Some(read) = reader(&file.path) else { continue };
            let (before, after) =
                (origin.checkpoint.text(&file.path, &origin.blobs)?, snapshot.text(&file.path, &origin.blobs)?);
            let new = &read(&after) - &read(&before);
            // A gemspec is installed through the Gemfile beside it.
            let manifest = match file.path.ends_with(".gemspec") {
                true => paths::join(paths::parent(&file.path), "Gemfile"),
                false => file.path,
            };
            if !new.is_empty() && snapshot.0.contains_key(&manifest) {
                added.entry(manifest).or_default().extend(new);
            }
        }
        Ok(added)
    }

    /// The folder of the workspace that `manifest` is in, and the command that installs there.
    fn node_install<'a>(&self, manifest: &'a str) -> (&'a str, &'static str) {
        let managed = |dir: &'a str| {
            let manager = NODE_MANAGERS.iter().find(|(lock, _)| self.root.join(dir).join(lock).exists());
            manager.map(|(_, line)| (dir, *line))
        };
        paths::ancestors(paths::parent(manifest))
            .find_map(managed)
            .unwrap_or((paths::parent(manifest), NODE_MANAGERS[3].1))
    }

    fn install_for_python(&self, dir: &str, requirements: &BTreeSet<String>, confinement: &Confinement) -> Result<()> {
        let mut interpreters = python::script_folders(self).map(|scripts| scripts.join("python"));
        let python = interpreters.find(|python| python.exists()).unwrap_or_else(|| "python3".into());
        let (python, target) = (python.as_os_str(), python::added_packages(self));
        let words = |text: &'static str| text.split(' ').map(OsStr::new);
        let start: Vec<&OsStr> = match platform::find_program("uv") {
            Some(_) => words("uv pip install --quiet --python").chain([python]).collect(),
            None => [python].into_iter().chain(words("-m pip install --quiet --upgrade")).collect(),
        };
        let rest = [OsStr::new("--target"), target.as_os_str(), OsStr::new("--")];
        self.install(dir, start.into_iter().chain(rest).chain(requirements.iter().map(OsStr::new)), confinement)
    }

    fn install(
        &self,
        dir: &str,
        words: impl Iterator<Item = impl AsRef<OsStr>>,
        confinement: &Confinement,
    ) -> Result<()> {
        let mut words = words.map(|word| word.as_ref().to_owned());
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.root.join(dir)).envs(&self.variables);
        command.env("npm_config_ignore_scripts", "true").env("YARN_ENABLE_SCRIPTS", "false");
        confinement.hide_keys(&mut command);
        let finished = process::run(&mut command, &Limits::time(TIME_LIMIT))?;
        if finished.succeeded() {
            return Ok(());
        }
        let (program, log) = (command.get_program().display(), tail(&finished.log(), 15));
        Err(Error::new(format!("the new dependencies cannot be installed: `{program}` {}\n{log}", finished.ending))
            .remedy("declare only packages that the project's package manager can install"))
    }
}

/// How to read the requirements out of the file at `path`, if it is a manifest.
fn reader(path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
    fn lines(text: &str, is_wanted: fn(&str) -> bool) -> BTreeSet<String> {
        let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
        lines.filter(|line| is_wanted(line)).map(str::to_owned).collect()
    }
    Some(match paths::file_name(path) {
        "package.json" => node_requirements,
        "pyproject.toml" => python_requirements,
        "Gemfile" => |text| lines(text, |line| line.starts_with("gem ")),
        name if name.ends_with(".gemspec") => |text| lines(text, |line| line.contains("_dependency")),
        name if name.starts_with("requirements") && name.ends_with(".txt") => {
            |text| lines(text, |line| !line.is_empty() && !line.starts_with(['#', '-']))
        }
        _ => return None,
    })
}

fn node_requirements(text: &str) -> BTreeSet<String> {
    let manifest: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let entries = NODE_TABLES.iter().filter_map(|table| manifest[table].as_object()).flatten();
    entries.map(|(name, version)| format!("{name} {version}")).collect()
}

fn python_requirements(text: &str) -> BTreeSet<String> {
    let Ok(document) = text.parse::<DocumentMut>() else { return BTreeSet::new() };
    let at = |keys: &str| keys.split('.').try_fold(document.as_item(), |item, key| item.get(key));
    let entries = |keys: &str| at(keys).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
    let groups = entries("project.optional-dependencies").chain(entries("dependency-groups")).map(|(_, list)| list);
    let lists = at("project.dependencies").into_iter().chain(groups).filter_map(Item::as_array);
    let for_poetry =
        entries("tool.poetry.dependencies").filter(|(name, version)| *name != "python" && version.is_str());
    // Under the same name, a registry may have a stranger's package.
    let source = |requirement: &str| {
        let name = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next()?;
        match entries("tool.uv.sources").find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, source)) => {
                source.get("path")?.as_str().map(|path| std::path::Path::new(".").join(path).display().to_string())
            }
            None => Some(requirement.to_owned()),
        }
    };
    let listed = lists.flatten().filter_map(|requirement| source(requirement.as_str()?));
    listed.chain(for_poetry.map(|(name, _)| name.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::python_requirements;

    #[test]
    fn a_package_with_a_source_of_its_own_is_not_asked_of_a_registry() {
        let text = "[project]\ndependencies = ['six>=1', 'core', 'tidy==1']\n[dependency-groups]\ndev = ['pytest']\n\
                    [tool.uv.sources]\ncore = { workspace = true }\ntidy = { path = 'libs/tidy' }\n";
        assert_eq!(Vec::from_iter(python_requirements(text)), ["./libs/tidy", "pytest", "six>=1"]);
    }
}
