//! The time that `harden` takes beyond its search and its lanes.

use crate::support::{Sandbox, Tool};
use crate::table::{Job, Table};
use std::time::Instant;

const TURNS: usize = 7;

pub fn measure(table: &mut Table) {
    let example = Sandbox::copy_of("examples/rust");
    example.forge("init").exits(0);
    example.commit("Start");
    let (again, budget) = ("cargo-forge harden --budget 3; [ $? = 1 ]", Job::new(&example, "sleep 3"));
    let name = "`harden --budget 3` on examples/rust, a second time / its budget";
    table.time(name, 3, Job::new(&example, again), budget, |base| base + 3000.0);
    if !Tool::Python.is_installed() {
        return table.skip("A Builder's turn", "run scripts/tools/python.sh");
    }
    for (share, files) in [("a tenth", "tests/test_basket_?.py"), ("all", "--all")] {
        let (ours, suite) = builders_turn(files);
        let name = format!("Judging a Builder's turn, 1,000 tests with {share} locked / pytest");
        table.row(&name, "ms", ours, suite, 1.5 * suite);
    }
}

/// The milliseconds between the turns of a Builder whose work is tested and refused, and those of the suite.
fn builders_turn(files: &str) -> (f64, f64) {
    let sandbox = crate::python::project();
    let last = "import shop\n\n\ndef test_turn():\n    assert not hasattr(shop, \"TURN\")\n";
    let suite = || {
        let started = Instant::now();
        sandbox.sh("pytest -q").exits(0);
        started.elapsed().as_secs_f64() * 1000.0
    };
    let suites = Vec::from_iter((0..TURNS).map(|_| suite()));
    sandbox.sh(&format!("cargo-forge init && cargo-forge lock {files}")).exits(0);
    sandbox.write("tests/test_turn.py", last);
    sandbox.write(".forge/config.toml", format!("[harden]\nretries = {TURNS}\n"));
    sandbox.commit("Start");
    let clock = sandbox.outside().join("clock");
    let builder = format!("date +%s%3N | tee -a '{}' | sed 's/^/TURN = /' >> shop.py\n", clock.display());
    sandbox.write("../builder", builder);
    sandbox.forge(&format!("harden task --builder 'cmd:sh {}/builder'", sandbox.outside().display())).exits(1);
    let starts = Vec::from_iter(sandbox.read("../clock").lines().map(|line| line.parse::<f64>().unwrap()));
    (crate::table::median(starts.windows(2).map(|pair| pair[1] - pair[0]).collect()), crate::table::median(suites))
}
