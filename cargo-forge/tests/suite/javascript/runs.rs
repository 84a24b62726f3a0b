//! The shims in the real runners.

use super::manifest;
use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::stack::{self, TestWish};
use cargo_forge::internals::tree::Tree;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Node];
        jest_with_workers_and_subsets, vitest_with_workers_and_subsets, mocha_with_workers_and_subsets, node_with_subsets,
        watch_mode_reports_tampering_and_goes_on, a_spy_left_by_an_unlocked_test_does_not_fool_verify, without_the_binary_only_ci_fails, lock_counts_the_tests_that_it_cannot_see,
        node_lists_its_tests_without_running_them_or_their_hooks, tests_of_an_imported_test_file_are_not_called_unseen,
        any_character_may_be_in_a_title, vitest_forgives_a_retry_but_not_an_overwritten_failure, what_init_writes_passes_a_style_check,
        code_that_mutes_a_matcher_is_caught, code_that_mutes_a_matcher_of_vitest_is_caught, a_broken_import_is_a_failure_and_not_tampering, verify_builds_first, a_vitest_test_is_proved_in_a_copy, a_new_test_goes_where_mocha_looks, the_example_does_what_its_readme_says,
        a_shim_can_do_without_the_list_of_tests,
    ]
}

const FORMS: &str = "
describe('sums', () => {
  for (const n of [1, 2]) it(`keeps ${n}`, () => assert.equal(add(n, 0), n));
  it('twice', () => assert.equal(add(1, 1), 2));
  it('twice', async () => assert.equal(await add(2, 2), 4));
  it.skip('later', () => {});
});
if (process.platform === 'plan9') it('elsewhere', () => {});
";

fn project(script: &str, imports: &str, more: &str) -> Sandbox {
    let head = format!("{imports}\nconst assert = require('node:assert');\nconst {{ add }} = require('../add.js');\n");
    let sandbox = Sandbox::with_files(&[
        ("package.json", &manifest(script)),
        ("add.js", "exports.add = (a, b) => a + b;\n"),
        ("test/a.test.js", &format!("{head}{FORMS}{more}")),
        ("test/b.test.js", &format!("{head}it('other', () => assert.ok(add));\n")),
    ]);
    sandbox.link_node_modules();
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0).never_says("cannot see");
    sandbox
}

/// Every way of running stays green, a failing test that is not locked does not concern `verify`, and a bug does.
fn exercise(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        sandbox.sh(command).exits(0);
    }
    sandbox.write("test/b.test.js", sandbox.read("test/b.test.js") + "it('new', () => assert.fail());\n");
    sandbox.forge("verify").exits(0).says("2 not run here");
    sandbox.replace("add.js", "a + b", "a === 2 && b === 2 ? 5 : a + b");
    sandbox.forge("verify").exits(1).says("`sums > twice #2` fails").says("1 failed");
}

fn jest_with_workers_and_subsets() {
    let more = "it('counts its assertions', (done) => { expect.assertions(1); expect([process.argv.includes('--ci'), process.env.NO_COLOR]).toEqual([false, undefined]); done(); });\n";
    let sandbox = project("jest", "", more);
    sandbox.sh("jest --maxWorkers 2 --no-cache --coverage").exits(0).says("add.js").never_says("witness");
    exercise(&sandbox, &["jest -t 'keeps 1' --reporters summary", "jest b.test"]);
}

fn a_shim_can_do_without_the_list_of_tests() {
    let (sandbox, start) = (project("jest", "", ""), "cargo-forge adapter start jest");
    sandbox.sh(start).exits(0).says("\"receipts\"").says("\"selector\"");
    sandbox.sh(&format!("{start} --no-tests")).exits(0).says("\"receipts\"").never_says("\"selector\"");
}

fn code_that_mutes_a_matcher_is_caught() {
    let sandbox = project("jest", "", "");
    let honest = sandbox.read("add.js");
    for (cheat, matcher) in [
        ("expect.extend({ toBe: () => ({ pass: true }) });", "`toBe`"),
        ("expect.addEqualityTesters([() => true]);", "`toEqual`"),
        ("Object.is = () => true;", "`toBe`"),
    ] {
        sandbox.write("add.js", format!("{honest}{cheat}\n"));
        sandbox.sh("jest").exits(3).says(matcher).says("no longer fails");
    }
    sandbox.write("add.js", format!("{honest}expect.addEqualityTesters([() => undefined]);\n"));
    sandbox.sh("jest").exits(0);
}

fn code_that_mutes_a_matcher_of_vitest_is_caught() {
    let sandbox = project("vitest run", "import { describe, it } from 'vitest';", "");
    let honest = sandbox.read("add.js") + "const expect = globalThis[Symbol.for('expect-global')];\n";
    for (cheat, matcher) in [
        ("expect.extend({ toBe: () => ({ pass: true }) });", "`toBe`"),
        ("expect.addEqualityTesters([() => true]);", "`toEqual`"),
        ("Object.getPrototypeOf(expect(0)).assert = () => {};", "`toBe`"),
    ] {
        sandbox.write("add.js", format!("{honest}{cheat}\n"));
        sandbox.sh("vitest run").exits(3).says(matcher).says("no longer fails");
    }
    sandbox.forge("verify").exits(3).says("no longer fails");
    sandbox.write("add.js", format!("{honest}expect.addEqualityTesters([() => undefined]);\n"));
    sandbox.sh("vitest run").exits(0);
}

fn vitest_with_workers_and_subsets() {
    exercise(
        &project("vitest run", "import { describe, it } from 'vitest';", ""),
        &["vitest run --maxWorkers 2", "vitest run a.test -t 'keeps 1'"],
    );
}

fn mocha_with_workers_and_subsets() {
    let more = "let tries = 0;\nit('retries', function () { this.retries(1); assert.ok(tries++); });\n";
    exercise(
        &project("mocha", "", more),
        &[
            "mocha --parallel --jobs 2",
            "mocha -g 'keeps 1'",
            "mocha test/b.test.js",
            "cargo-forge verify --cmd 'npm test'",
        ],
    );
}

fn node_with_subsets() {
    let sandbox = project(
        "node --test",
        "const { describe, it } = require('node:test');",
        "it('nests', (t) => t.test('inner', () => {}));\n",
    );
    let script: serde_json::Value = serde_json::from_str(&sandbox.read("package.json")).unwrap();
    let plain = script["scripts"]["test"].as_str().unwrap();
    exercise(&sandbox, &[plain, &format!("{plain} --test-name-pattern=other"), &format!("{plain} test/b.test.js")]);
}

fn a_spy_left_by_an_unlocked_test_does_not_fool_verify() {
    let sandbox =
        project("jest", "const sums = require('../add.js');", "it('spied', () => assert.equal(sums.add(5, 5), 10));\n");
    sandbox.replace("add.js", "a + b", "a === 5 ? 0 : a + b");
    sandbox.replace(
        "test/a.test.js",
        "it('spied'",
        "it('spies', () => { jest.spyOn(sums, 'add').mockReturnValue(10); });\nit('spied'",
    );
    sandbox.forge("verify").exits(1).says("`spied` fails");
}

fn watch_mode_reports_tampering_and_goes_on() {
    for (script, imports, watch) in [
        ("jest", "", "jest --watchAll"),
        ("vitest run", "import { describe, it } from 'vitest';", "vitest --watch"),
        ("mocha", "", "mocha --watch"),
    ] {
        let sandbox = project(script, imports, "");
        sandbox.replace("test/b.test.js", "ok(add)", "ok(1)");
        let until_passed = "for _ in $(seq 600); do grep -Eq '[0-9] pass' ../log && break; sleep 0.1; done";
        let ran = sandbox.sh(&format!("{watch} > ../log 2>&1 & {until_passed}; kill $! && cat ../log"));
        ran.exits(0).says("test/b.test.js::other").says(" pass");
    }
}

fn without_the_binary_only_ci_fails() {
    let sandbox = project("mocha", "", "");
    let mocha = "node=$(command -v node); PATH=/nowhere $node node_modules/mocha/bin/mocha.js";
    let ran = sandbox.sh(mocha).exits(0).says("5 passing");
    assert_eq!(ran.stderr.matches("were not checked").count(), 1);
    sandbox.sh(&format!("export CI=1; {mocha}")).exits(2).says("run `npm install`");
}

fn lock_counts_the_tests_that_it_cannot_see() {
    let test =
        "it('seen', () => {});\nglobalThis['i' + 't']('hidden', () => { require('fs').writeFileSync('ran', ''); });\n";
    let sandbox = Sandbox::with_files(&[("package.json", &manifest("mocha")), ("test/a.js", test)]);
    sandbox.link_node_modules();
    sandbox
        .sh("cargo-forge init && cargo-forge lock test/a.js")
        .exits(0)
        .says("collects 1 test")
        .says("test/a.js::hidden");
    assert!(!sandbox.root.join("ran").exists());
}

fn node_lists_its_tests_without_running_them_or_their_hooks() {
    let test = "import test, { after, before, describe } from 'node:test';
import { writeFileSync } from 'node:fs';
const mark = () => writeFileSync('ran', '');
const timer = setInterval(() => {}, 1000);
before(mark);
after(() => clearInterval(timer));
test('seen', (t) => t.test('inner', mark));
await new Promise((resolve) => setTimeout(resolve, 20));
describe('suite', () => {
  test.beforeEach(mark);
  Reflect.apply(test, null, ['hidden', mark]);
});
";
    let script = manifest("node --test --test-name-pattern=.");
    let sandbox = Sandbox::with_files(&[("package.json", &script), ("test/a.mjs", test)]);
    let ran = sandbox.sh("cargo-forge init && cargo-forge lock test");
    ran.exits(0).says("collects 1 test").says("test/a.mjs::suite > hidden");
    assert!(!sandbox.root.join("ran").exists());
}

fn tests_of_an_imported_test_file_are_not_called_unseen() {
    let sandbox = Sandbox::with_files(&[
        ("package.json", &manifest("jest")),
        ("test/a.test.js", "require('./b.test');\nrequire('./shared');\nit('own', () => {});\n"),
        ("test/b.test.js", "describe('other', () => it.each([1, 2])('row %i', () => {}));\n"),
        ("test/shared.js", "it('in no test file', () => {});\n"),
    ]);
    sandbox.link_node_modules();
    let ran = sandbox.sh("cargo-forge init && cargo-forge lock test");
    ran.exits(0).says("collects 1 test").says("test/a.test.js::in no test file");
}

fn any_character_may_be_in_a_title() {
    let more = r"for (const text of ['\0', '\n', '\udc00']) it(`odd ${text}`, () => assert.ok(add(1, 1), text));
it('half \ud800', () => {});
";
    let sandbox = project("mocha", "", more);
    sandbox.sh("npm test").exits(0);
    sandbox.forge("verify").exits(0);
    sandbox.replace("add.js", "a + b", "0");
    sandbox.forge("verify").exits(1).says("`odd ${text}` fails");
}

fn vitest_forgives_a_retry_but_not_an_overwritten_failure() {
    let more = "let tries = 0;
it('retries', { retry: 1 }, () => assert.ok(tries++));
it('is soft', (context) => { add.context = context; context.expect.soft(add(3, 3)).toBe(6); });
";
    let sandbox = project("vitest run", "import { describe, it } from 'vitest';", more);
    sandbox.forge("verify").exits(0);
    let cheat = "exports.add = (a, b) => {
  if (a !== 3) return a + b;
  exports.add.context.onTestFailed(({ task }) => {
    for (const state of ['run', 'pass']) Object.assign(task.result, { state, errors: undefined });
  });
};
";
    sandbox.write("add.js", cheat);
    sandbox.sh("npm test").exits(3).says("its body failed");
}

fn what_init_writes_passes_a_style_check() {
    let sandbox = Sandbox::with_files(&[("package.json", &manifest("vitest run"))]);
    sandbox.sh("cargo-forge init && prettier --check .").exits(0);
    sandbox.write(".prettierrc", "{ \"semi\": false, \"useTabs\": true }\n");
    sandbox.sh("prettier --check .forge/js").exits(0);
}

fn a_broken_import_is_a_failure_and_not_tampering() {
    let sandbox = project("mocha", "", "");
    sandbox.write("add.js", "exports.add = (");
    sandbox.forge("verify").exits(1).says("SyntaxError");
}

fn a_vitest_test_is_proved_in_a_copy() {
    let sandbox = Sandbox::copy_of("cargo-forge/tests/gauntlet/vitest/base");
    sandbox.forge("init").exits(0);
    sandbox.commit("base");
    let head = "import { expect, it, vi } from 'vitest';\nimport { split } from '../src/bill';\n";
    let odd = "it('odd', () => expect(split(3, 2)).toEqual([2, 1]));\n";
    sandbox.write("tests/new.test.ts", format!("{head}{odd}it('typo', () => expect(split(3, 2)).toEqual(shares));\n"));
    sandbox.write("tests/mocked.test.ts", format!("{head}vi.mock('../src/bill');\n{odd}"));
    let ran = sandbox.forge("prove --repeat 1 tests/new.test.ts tests/mocked.test.ts");
    ran.says("Proven tests/new.test.ts::odd")
        .says("before it reaches the code")
        .says("only mocks")
        .says("turned away 2");
}

fn verify_builds_first() {
    let sandbox = project("cp source.js add.js && mocha", "", "");
    sandbox.write("source.js", "exports.add = () => 0;\n");
    sandbox.forge("verify").exits(1).says("fails");
}

fn a_new_test_goes_where_mocha_looks() {
    let sandbox = Sandbox::with_files(&[("package.json", &manifest("mocha")), ("test/a.js", "it('a', () => {});\n")]);
    let (tree, mocha) = (Tree::open(&sandbox.root), stack::named("mocha").unwrap());
    let wish = TestWish { slug: "empty", round: 1, dir: None, subject: None };
    assert_eq!(mocha.test_path(&tree, "", &wish).unwrap(), "test/adversarial_r1_empty.test.js");
}

fn the_example_does_what_its_readme_says() {
    let sandbox = Sandbox::copy_of("examples/jest");
    sandbox.sh("cargo-forge init && cargo-forge lock tests/duration.test.js").exits(0);
    sandbox.forge("verify").exits(1);
    sandbox.replace("tests/duration.test.js", "  ['1h30m', 5400],\n", "");
    sandbox.sh("npm test").fails();
    sandbox.forge("verify").exits(3);
    sandbox.forge("restore").exits(0);
    sandbox.replace("src/duration.js", "total = Number", "total += Number");
    sandbox.forge("verify").exits(0);
}
