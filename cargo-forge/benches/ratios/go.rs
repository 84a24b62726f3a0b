//! What the guard and `verify` add to `go test`.

use crate::support::{Sandbox, Tool};
use crate::table::{Job, Table};

const PLAIN: &str = "go test -count=1 ./...";

/// 1,000 tests in 10 packages.
fn project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[("go.mod", "module example.com/shop\n\ngo 1.22\n")]);
    for package in 0..10 {
        let test = |number: usize| {
            format!(
                "\nfunc TestHalf{number}(t *testing.T) {{\n\tif Half({}) != {number} {{\n\t\tt.Fail()\n\t}}\n}}\n",
                2 * number
            )
        };
        let tests: String = (0..100).map(test).collect();
        sandbox.write(&format!("p{package}/half.go"), "package half\n\nfunc Half(n int) int { return n / 2 }\n");
        sandbox.write(&format!("p{package}/half_test.go"), format!("package half\n\nimport \"testing\"\n{tests}"));
    }
    sandbox
}

pub fn measure(table: &mut Table) {
    if !Tool::Go.is_installed() {
        return table.skip("Go", "run `scripts/tools/go.sh` first");
    }
    let (bare, locked) = (project(), project());
    locked.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    locked.commit("locked");
    let plain = Job::new(&bare, PLAIN);
    table.time("`go test`, 1,000 locked tests / without the guard", 7, Job::new(&locked, PLAIN), plain, |base| {
        1.15 * base + 100.0
    });
    table.time("`verify`, the same tests / `go test`", 7, Job::new(&locked, "cargo-forge verify"), plain, |base| {
        1.15 * base + 100.0
    });
}
