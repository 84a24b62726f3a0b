//! `lock` and `approve` where every test reads every file of a large folder of data.

use crate::engine::{FORGET, WITHOUT_RUNNERS};
use crate::support::Sandbox;
use crate::table::{Job, Table};

const FIXTURE: &str = "import pathlib\nimport pytest\n\n\n@pytest.fixture\ndef baskets():\n    \
    return [path.read_text() for path in (pathlib.Path(__file__).parent / \"data\").glob(\"*.txt\")]\n";

fn project(tests: usize, data_files: usize) -> Sandbox {
    let sandbox = Sandbox::with_files(&[("pytest.ini", "[pytest]\n"), ("tests/conftest.py", FIXTURE)]);
    (0..data_files).for_each(|file| sandbox.write(&format!("tests/data/basket_{file}.txt"), format!("{file}\n")));
    for file in 0..tests / 10 {
        let test = |at: usize| format!("def test_{at}(baskets):\n    assert len(baskets[{at}]) > -{file}\n\n\n");
        sandbox.write(&format!("tests/test_basket_{file}.py"), (0..10).map(test).collect::<String>());
    }
    sandbox.forge("init").exits(0);
    sandbox.commit("wired");
    sandbox
}

pub fn measure(table: &mut Table) {
    let projects = [project(1_000, 5_000), project(100, 500)];
    // Asking pytest for tests that could not be sealed takes pytest's own time, so it is left out.
    compare(table, "lock", &projects, FORGET, &format!("{WITHOUT_RUNNERS} lock --all"));
    for project in &projects {
        project.commit("locked");
        project.write("tests/data/basket_7.txt", "changed\n");
    }
    let approve = "script -qec 'cargo-forge approve --yes' /dev/null";
    compare(table, "approve", &projects, "rm -rf .forge/decisions \"$XDG_STATE_HOME\"/*", approve);
}

fn compare(table: &mut Table, name: &str, projects: &[Sandbox; 2], prepare: &str, command: &str) {
    let [large, small] = projects.each_ref().map(|project| Job::new(project, command).after(prepare));
    let name = format!("`{name}`, 1,000 tests over 5,000 data files / a tenth of both; under 1 s, and linear");
    table.time(&name, 5, large, small, |base| (12.0 * base).min(1000.0));
}
