//! What the JavaScript shims add to a suite of 1,000 tests, and `verify` against the plain runner.

use crate::support::{Sandbox, Tool};
use crate::table::{Job, Table};

/// Each runner's test script, what its test files import, and how they compare.
const RUNNERS: [(&str, &str, &str); 4] = [
    ("jest", "const { total } = require('../src/total.js');", "expect(ACTUAL).toBe(EXPECTED)"),
    (
        "vitest run",
        "import { expect, it } from 'vitest';\nimport { total } from '../src/total.js';",
        "expect(ACTUAL).toBe(EXPECTED)",
    ),
    (
        "mocha",
        "const assert = require('node:assert');\nconst { total } = require('../src/total.js');",
        "assert.equal(ACTUAL, EXPECTED)",
    ),
    (
        "node --test",
        "const assert = require('node:assert');\nconst { it } = require('node:test');\nconst { total } = require('../src/total.js');",
        "assert.equal(ACTUAL, EXPECTED)",
    ),
];

fn project((script, imports, check): (&str, &str, &str)) -> Sandbox {
    let manifest = serde_json::json!({ "name": "shop", "scripts": { "test": script } }).to_string();
    let library = "exports.total = (prices) => prices.reduce((sum, price) => sum + price, 0);\n";
    let sandbox = Sandbox::with_files(&[("package.json", &manifest), ("src/total.js", library)]);
    sandbox.link_node_modules();
    for file in 0..20 {
        let test = |price: usize| {
            let check = check
                .replace("ACTUAL", &format!("total([{price}, {file}])"))
                .replace("EXPECTED", &(price + file).to_string());
            format!("\nit('adds {price} in basket {file}', () => {{\n  {check};\n}});\n")
        };
        sandbox.write(
            &format!("test/basket{file}.test.js"),
            format!("{imports}\n{}", (0..50).map(test).collect::<String>()),
        );
    }
    sandbox
}

pub fn measure(table: &mut Table) {
    if !Tool::Node.is_installed() {
        return table.skip("JavaScript shims", "run scripts/tools/node.sh");
    }
    for runner in RUNNERS {
        let (plain, locked) = (project(runner), project(runner));
        locked.sh("cargo-forge init && cargo-forge lock --all").exits(0);
        locked.commit("locked");
        let (name, baseline) = (runner.0, Job::new(&plain, "npm test"));
        let (guarded, verified) = (Job::new(&locked, "npm test"), Job::new(&locked, "cargo-forge verify"));
        table.time_shim(&format!("`{name}`, 1,000 tests, with / without the shim"), guarded, baseline);
        table.time(&format!("`verify` / `{name}`, 1,000 tests"), 5, verified, baseline, |base| 1.15 * base + 100.0);
    }
}
