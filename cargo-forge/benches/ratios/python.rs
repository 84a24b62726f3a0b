//! What the pytest shim and `verify` add to a run of 1,000 tests.

use crate::support::{Sandbox, Tool};
use crate::table::{Job, Table};

pub fn project() -> Sandbox {
    let settings = "[pytest]\ntestpaths = tests\npythonpath = .\n";
    let code = "def total(prices, percent):\n    return sum(prices) * (100 - percent) // 100\n";
    let sandbox = Sandbox::with_files(&[("pytest.ini", settings), ("shop.py", code)]);
    for file in 0..100 {
        let test = |at: usize| {
            format!("\n\ndef test_discount_{at}():\n    assert total([{at}, {at}, 100], 50) == {}\n", at + 50)
        };
        let tests: String = (0..10).map(test).collect();
        sandbox.write(&format!("tests/test_basket_{file}.py"), format!("from shop import total\n{tests}"));
    }
    sandbox
}

pub fn measure(table: &mut Table) {
    if !Tool::Python.is_installed() {
        return table.skip("pytest", "run scripts/tools/python.sh");
    }
    let (bare, guarded) = (project(), project());
    guarded.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    guarded.commit("locked");
    let plain = Job::new(&bare, "pytest -q");
    let (shim, verify) = (Job::new(&guarded, "pytest -q"), Job::new(&guarded, "cargo-forge verify"));
    table.time_shim("pytest, 1,000 locked tests, with the shim / without", shim, plain);
    table.time("`verify`, the same, warm / plain pytest", 11, verify, plain, |base| 1.15 * base + 100.0);
}
