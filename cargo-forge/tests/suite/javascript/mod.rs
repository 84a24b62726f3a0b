mod properties;
mod runs;
mod seals;
mod settings;
mod wiring;

use crate::support::Sandbox;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    [properties::trials(), runs::trials(), seals::trials(), settings::trials(), wiring::trials()]
        .into_iter()
        .flatten()
        .collect()
}

/// A file, the text in it to replace, and its replacement. Without text to replace, the file is added to or made.
type Change = (&'static str, &'static str, &'static str);

fn manifest(script: &str) -> String {
    format!("{:#}\n", serde_json::json!({ "name": "sample", "scripts": { "test": script } }))
}

/// A project with all of its tests locked. No runner is installed in it.
fn locked(script: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[&[("package.json", manifest(script).as_str())], files].concat());
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox
}

/// Makes each change by itself, and expects `check` to exit with `code`.
#[track_caller]
fn each_gives(sandbox: &Sandbox, code: i32, changes: &[Change]) {
    let mut surprises = String::new();
    for &(file, from, to) in changes {
        let path = sandbox.root.join(file);
        let before = std::fs::read_to_string(&path).ok();
        match from {
            "" => sandbox.write(file, format!("{}{to}\n", before.as_deref().unwrap_or(""))),
            _ => sandbox.replace(file, from, to),
        }
        let ran = sandbox.forge("check");
        if ran.code != code {
            surprises += &format!("{file}: `{from}` -> `{to}` gave {}\n{}\n", ran.code, ran.output());
        }
        before.map_or_else(|| std::fs::remove_file(&path), |text| std::fs::write(&path, text)).unwrap();
    }
    assert!(surprises.is_empty(), "expected exit code {code}:\n{surprises}");
}
