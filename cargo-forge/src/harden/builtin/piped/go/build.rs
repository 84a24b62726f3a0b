//! Builds a worker within the module. Each package registers its own exports, so internal ones can too.

use super::super::sources::Sources;
use super::super::worker::Launch;
use super::super::{Language, is_chosen};
use super::effects::Effects;
use super::exports::Exports;
use crate::error::{Error, Result};
use crate::harden::lane::{Brief, Toolchain};
use crate::process::{self, Finished, Limits};
use crate::report::tail;
use crate::roles::{Role, Roles};
use crate::{bundle, files, paths};
use serde::Deserialize;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const BUILD_TIME: Duration = Duration::from_secs(900);
const REGISTRY: &str = "forge_exports.go";
const ATTEMPTS: usize = 4;

/// As `go list` gives it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Package {
    pub import_path: String,
    pub name: String,
    pub dir: PathBuf,
    pub go_files: Vec<String>,
    pub imports: Vec<String>,
    pub standard: bool,
    pub dep_only: bool,
    module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Module {
    path: String,
}

pub fn prepare(brief: &Brief<'_>, toolchain: Toolchain) -> Result<(Sources, Launch)> {
    let (mut sources, scratch) = (Sources::new(&toolchain.root)?, files::scratch_dir("worker")?);
    let go = |arguments: &[&str]| -> Result<Finished> {
        let mut command = process::copy_of(&toolchain.command);
        brief.confinement.hide_keys(command.args(arguments));
        // Compiling runs none of the project's code, so the user's own cache is safe to use.
        command.env("GOCACHE", std::env::var_os("GOCACHE").unwrap_or_default());
        process::run(&mut command, &Limits::time(BUILD_TIME))
    };
    let listed =
        go(&["list", "-e", "-deps", "-json=ImportPath,Name,Dir,GoFiles,Imports,Standard,DepOnly,Module", "./..."])?;
    let all: Vec<Package> =
        serde_json::Deserializer::from_str(&listed.stdout).into_iter().map_while(|it| it.ok()).collect();
    let own = all.iter().filter(|it| !it.dep_only && it.name != "main" && !it.go_files.is_empty());
    let own =
        Vec::from_iter(own.filter_map(|it| Some((it, paths::from_disk(&sources.root, &it.dir.canonicalize().ok()?)?))));
    let Some(module) = own.first().map(|(package, _)| &package.module.path) else {
        return Err(Error::new(
            format!("the built-in Breaker found no Go package but `main`\n{}", tail(&listed.stderr, 10)).trim_end(),
        )
        .remedy("move the logic to a package of its own, or name another lane with `--breaker`"));
    };
    let (effects, roles, worker) =
        (Effects::of_dependencies(&all), Roles::of_tree(brief.with_tests)?, format!("{module}/forgeworker"));
    let (mut registries, mut imports) = (Vec::new(), String::new());
    for (package, dir) in &own {
        let files = Vec::from_iter(package.go_files.iter().map(|name| paths::join(dir, name)));
        let pattern = effects.within(&Vec::from_iter(files.iter().filter_map(|file| sources.read(file))));
        files.iter().try_for_each(|file| sources.instrument(Language::Go, file, &|text| pattern.is_match(text)))?;
        let is_internal = package.import_path.split('/').any(|step| step == "internal");
        let is_code = |file: &String| roles.within(brief.project, file) == Role::Implementation;
        let is_a_target = files.iter().any(|file| is_chosen(brief, file) || (!is_internal && is_code(file)));
        let exports = Exports::of(&sources, if is_a_target { &files } else { &[] });
        registries.push((paths::join(dir, REGISTRY), exports.registry(package, &worker)));
        if is_a_target {
            imports +=
                &format!("import _ \"{}\"\n", importable(&mut sources, brief.project, module, &package.import_path)?);
        }
    }
    for (name, text) in bundle::folder("workers/go") {
        let text = text.replace("const blocks = 1\n", &format!("const blocks = {}\n", sources.blocks.len() + 1));
        sources.write(&paths::join(brief.project, &format!("forgeworker/{name}")), &text)?;
    }
    let main = format!("package main\n\nimport \"{worker}\"\n{imports}\nfunc main() {{ forgeworker.Serve() }}\n");
    sources.write(&paths::join(brief.project, "forgeworker/main/main.go"), &main)?;
    let program = scratch.path().join(format!("worker{}", std::env::consts::EXE_SUFFIX));
    for attempt in 1.. {
        registries.iter().try_for_each(|(file, lines)| sources.write(file, &lines.join("\n")))?;
        let built =
            go(&["build", "-buildvcs=false", "-gcflags=-e", "-o", &program.to_string_lossy(), "./forgeworker/main"])?;
        if built.succeeded() {
            break;
        } else if attempt == ATTEMPTS || !drop_what_fails(&mut registries, brief.project, &built.stderr) {
            return Err(Error::new(format!(
                "the built-in Breaker cannot build the module:\n{}",
                tail(&built.stderr, 15)
            ))
            .remedy("check that `go build ./...` works"));
        }
    }
    let mut command = Command::new(program);
    process::inherit(&mut command, &toolchain.command);
    command.current_dir(scratch.path()).env("GOMAXPROCS", "1");
    let modules = own.into_iter().map(|(package, dir)| (package.import_path.clone(), dir)).collect();
    let gofmt = go(&["env", "GOROOT"]).map(|root| PathBuf::from(root.stdout.trim()).join("bin/gofmt"))?;
    Ok((sources, Launch { language: Language::Go, command, modules, formatters: vec![Command::new(gofmt)], scratch }))
}

/// A package that the module's root may import, and that imports `path`.
fn importable(sources: &mut Sources, project: &str, module: &str, path: &str) -> Result<String> {
    let within = format!("/{}/", paths::below(module, path).unwrap_or(""));
    let Some(parent) = within.rfind("/internal/").filter(|at| *at > 0).map(|at| &within[1..at]) else {
        return Ok(path.to_owned());
    };
    let file = format!("{parent}/forgebridge/of_{}.go", path.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
    sources.write(&paths::join(project, &file), &format!("package forgebridge\n\nimport _ \"{path}\"\n"))?;
    importable(sources, project, module, &format!("{module}/{parent}/forgebridge"))
}

/// Blanks the exports that the compiler has refused, such as a generic function at the wrong type. Says whether there were any.
fn drop_what_fails(registries: &mut [(String, Vec<String>)], project: &str, errors: &str) -> bool {
    let mut any = false;
    for error in errors.lines() {
        let mut fields = error.split(':');
        let (file, line) =
            (paths::join(project, fields.next().unwrap_or("")), fields.next().and_then(|it| it.parse::<usize>().ok()));
        let lines = registries.iter_mut().find(|(own, _)| *own == file).map(|(_, lines)| lines);
        if let Some(text) = lines
            .zip(line)
            .and_then(|(lines, line)| lines.get_mut(line - 1))
            .filter(|it| it.starts_with("forgeworker.Export{"))
        {
            text.clear();
            any = true;
        }
    }
    any
}
