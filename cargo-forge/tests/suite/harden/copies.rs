//! In a lane's copy and in the gate's, the project's own test command works, and tests that copy's code.

use super::fixture::{self, PYTEST, breaker, fingerprint, script};
use crate::support::{Ran, Sandbox, Tool, tools_dir, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    let groups = [
        trials![&[Tool::Python];
            each_kind_of_python_install_leads_into_the_copy, ignored_files_are_there_and_are_no_part_of_the_result,
            a_suite_that_needs_a_secret_stops_the_run_before_any_lane, a_suite_that_needs_history_or_a_large_folder_gets_them,
            a_folder_beside_the_repository_is_in_reach, a_python_builder_may_add_a_dependency, a_gate_that_fails_only_in_a_copy_is_not_passed_over,
        ],
        trials![&[Tool::Python, Tool::Bubblewrap]; tests_that_need_more_than_the_sandbox_are_named],
        trials![&[Tool::Node]; a_workspace_package_is_the_copys_own, a_package_that_is_imported_through_its_build_is_built_again, a_javascript_builder_may_add_a_dependency_but_not_doctor_it],
    ];
    groups.into_iter().flatten().collect()
}

const ONE_TURN: &str = "[harden]\nrepeat = 1\nretries = 0\n";
const BESIDE_THE_OLD_TEST: &str = "test-dir = \"tests/unit\"\n";

/// Has a Breaker prove the bug in `total`, and a Builder run `work`.
fn harden(sandbox: &Sandbox, before: &str, work: &str) -> Ran {
    let builder = script(sandbox, "builder", &format!("[ $TURN = 1 ] || exit 0\n{work}"));
    sandbox.sh(&format!(
        "{before} cargo-forge harden --breaker {} --builder {builder} --rounds 1",
        breaker(sandbox, &[PYTEST.real_bug()])
    ))
}

/// A virtual environment at `path` that has pytest. Returns its site-packages.
fn environment(sandbox: &Sandbox, path: &str) -> String {
    let tools = tools_dir().join("venv/bin/python");
    let site = "-c 'import site; print(site.getsitepackages()[0], end=\"\")'";
    let own = sandbox
        .sh(&format!("{0} -m venv --without-pip {path} && {path}/bin/python {site}", tools.display()))
        .exits(0)
        .stdout;
    sandbox.write(&format!("{own}/tools.pth"), sandbox.sh(&format!("{} {site}", tools.display())).stdout);
    let python = sandbox.root.join(path).canonicalize().unwrap().join("bin/python");
    sandbox.write(
        &format!("{path}/bin/pytest"),
        format!("#!{}\nimport pytest\nraise SystemExit(pytest.console_main())\n", python.display()),
    );
    sandbox.sh(&format!("chmod +x {path}/bin/pytest")).exits(0);
    own
}

fn each_kind_of_python_install_leads_into_the_copy() {
    let finder = "import importlib.util, sys\nclass Finder:\n    @staticmethod\n    def find_spec(name, path=None, target=None):\n        \
                  return importlib.util.spec_from_file_location(name, 'ROOT/lib/shop/__init__.py') if name == 'shop' else None\nsys.meta_path.append(Finder)\n";
    let installs: [(&str, &[(&str, &str)]); 4] = [
        (".venv", &[("shop.pth", "ROOT/lib")]),
        ("../elsewhere", &[("shop.pth", "ROOT/lib")]),
        (".venv", &[("__editable___shop_finder.py", finder), ("shop.pth", "import __editable___shop_finder")]),
        (".venv", &[("shop/__init__.py", "def total(price, count):\n    return price + count\n")]),
    ];
    for (venv, files) in installs {
        let sandbox = PYTEST.project(ONE_TURN);
        sandbox.write("pyproject.toml", "[project]\nname = \"shop\"\n");
        sandbox.sh("mkdir -p lib/shop && mv shop.py lib/shop/__init__.py && echo .venv > .gitignore").exits(0);
        let site = environment(&sandbox, venv);
        for (name, text) in files {
            sandbox.write(&format!("{site}/{name}"), text.replace("ROOT", sandbox.root.to_str().unwrap()));
        }
        let before = fingerprint(&sandbox);
        let activate = if venv == ".venv" { String::new() } else { format!(". {venv}/bin/activate;") };
        let runs = "sh -c \"$(sed -n '/^The tests are run with/{n;n;p}' \"$0.turn.1/prompt\")\"; env -i \"${VIRTUAL_ENV:-.venv}/bin/python\" -c 'import shop; print(shop.total(7, 6))'";
        let work = format!("cp \"$HERE/fixed\" lib/shop/__init__.py; ({runs}) > \"$HERE/seen\" 2>&1");
        harden(&sandbox, &activate, &work).exits(0).says("1 fixed");
        sandbox.sh("cat ../seen").says("2 passed").says("\n42\n");
        assert_eq!(fingerprint(&sandbox), before);
    }
}

fn ignored_files_are_there_and_are_no_part_of_the_result() {
    let sandbox = PYTEST.project(ONE_TURN);
    sandbox.write(".gitignore", "generated/\n");
    sandbox.write("generated/rate.py", "RATE = 0\n");
    sandbox.sh("echo local.txt >> .git/info/exclude && echo mine > local.txt").exits(0);
    sandbox.write(
        "shop.py",
        format!("from generated.rate import RATE\n{}", PYTEST.implementation("RATE or price + count")),
    );
    // The gate's copy never gets what a lane does to an ignored file.
    let report =
        harden(&sandbox, "", "cat local.txt > \"$HERE/seen\"; echo 'RATE = 3702' > generated/rate.py; echo > new.py");
    report.exits(1).says("0 fixed, 1 open");
    assert_eq!(sandbox.read("../seen"), "mine\n");
    sandbox.forge("review last").says("+++ b/new.py").never_says("local.txt").never_says("b/generated");
}

fn a_suite_that_needs_a_secret_stops_the_run_before_any_lane() {
    let sandbox = PYTEST.project(ONE_TURN);
    sandbox.write(".gitignore", ".env\n");
    sandbox.write(".env", "PASSWORD=hunter2\n");
    sandbox.write("tests/test_env.py", "def test_env():\n    open('.env')\n");
    let ran = harden(&sandbox, "", "cp \"$HERE/fixed\" shop.py").exits(2).never_says("hunter2");
    ran.says("test_env").says("may hold secrets: .env").says("`include`");
    sandbox.sh("ls -d ../*.turn.*").fails();
    sandbox.forge("review").says("0 runs");
    sandbox.write(".forge/config.toml", format!("{ONE_TURN}include = [\".env\"]\n"));
    harden(&sandbox, "", "cp \"$HERE/fixed\" shop.py").exits(0).says("1 fixed");
}

fn a_suite_that_needs_history_or_a_large_folder_gets_them() {
    let sandbox = PYTEST.project(ONE_TURN);
    sandbox.sh("echo corpus > .gitignore && mkdir corpus && truncate -s 65M corpus/large").exits(0);
    let test = "import os, subprocess\n\n\ndef test_git():\n    subprocess.run(['git', 'rev-parse', 'HEAD'], check=True)\n\n\ndef test_corpus():\n    os.stat('corpus/large')\n";
    sandbox.write("tests/test_more.py", test);
    harden(&sandbox, "", "cp \"$HERE/fixed\" shop.py").exits(0).says("4 pass, 0 fail");
}

fn a_folder_beside_the_repository_is_in_reach() {
    let sandbox = PYTEST.project(ONE_TURN);
    sandbox.write("../shared/rates.py", "RATE = 1\n");
    sandbox.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\", \"../shared\"]\n");
    sandbox.write("shop.py", format!("import rates\n{}", sandbox.read("shop.py")));
    harden(&sandbox, "", "sed -i 's/+/*/' shop.py").exits(0).says("1 fixed");
}

fn tests_that_need_more_than_the_sandbox_are_named() {
    let (sandbox, server) = (PYTEST.project(ONE_TURN), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let connects = format!(
        "__import__('socket').create_connection(('127.0.0.1', {})).close()",
        server.local_addr().unwrap().port()
    );
    sandbox.write("tests/test_server.py", format!("def test_server():\n    {connects}\n"));
    sandbox.forge("lock tests/test_server.py").exits(0);
    harden(&sandbox, "", "cp \"$HERE/fixed\" shop.py")
        .exits(0)
        .says("1 fixed")
        .says("failed only in the sandbox")
        .says("test_server");
    sandbox.write("shop.py", format!("{connects}\n{}", sandbox.read("shop.py")));
    harden(&sandbox, "", "").exits(2).says("and not in the sandbox").says("`sandbox = false`");
}

fn a_python_builder_may_add_a_dependency() {
    let sandbox = PYTEST.project(ONE_TURN);
    let site = environment(&sandbox, ".venv");
    sandbox.write(".gitignore", ".venv\n");
    sandbox.write("../wheel/times.py", "def times(a, b):\n    return a * b\n");
    sandbox.write("../wheel/times-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: times\nVersion: 1\n");
    sandbox.write("../wheel/times-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    sandbox
        .sh("cd ../wheel && touch times-1.dist-info/RECORD && python3 -m zipfile -c ../times-1-py3-none-any.whl *")
        .exits(0);
    let index =
        format!("PIP_NO_INDEX=1 PIP_FIND_LINKS={0} UV_NO_INDEX=1 UV_FIND_LINKS={0}", sandbox.outside().display());
    let work = "printf '[project]\\nname = \"shop\"\\ndependencies = [\"times\"]\\n' >> pyproject.toml
                printf 'from times import times\\n\\n\\ndef total(price, count):\\n    return times(price, count)\\n' > shop.py
                .venv/bin/python -m pip install -q times && .venv/bin/pytest -q > \"$HERE/seen\"";
    harden(&sandbox, &index, work).exits(0).says("1 fixed").says("`times` is a new dependency");
    sandbox.sh("cat ../seen").says("2 passed");
    sandbox.sh(&format!("ls {site}")).never_says("times");
}

fn a_workspace_package_is_the_copys_own() {
    let stack = fixture::VITEST;
    let sandbox = stack.project(&format!("{ONE_TURN}{BESIDE_THE_OLD_TEST}"));
    sandbox.write("src/package.json", r#"{ "name": "@own/shop", "type": "module", "main": "shop.js" }"#);
    sandbox.write("vitest.config.js", "export default { test: { globalSetup: ['./.forge/js/vitest.mjs'] } };\n");
    let installed = tools_dir().join("node/node_modules");
    let install = format!(
        "rm node_modules && mkdir -p node_modules/@own node_modules/.bin && cd node_modules && ln -s '{}/vitest' . && ln -s ../../src @own/shop && ln -s ../vitest/vitest.mjs .bin/vitest",
        installed.display()
    );
    sandbox.sh(&install).exits(0);
    let mut claim = stack.real_bug();
    claim["test"] = json!(claim["test"].as_str().unwrap().replace("../../src/shop.js", "@own/shop"));
    let builder = script(
        &sandbox,
        "builder",
        "[ $TURN = 1 ] || exit 0; cp \"$HERE/fixed\" src/shop.js; NO_COLOR=1 npm test > \"$HERE/seen\" 2>&1",
    );
    let before = fingerprint(&sandbox);
    sandbox
        .forge(&format!("harden --breaker {} --builder {builder} --rounds 1", breaker(&sandbox, &[claim])))
        .exits(0)
        .says("1 fixed");
    sandbox.sh("cat ../seen").says("2 passed");
    assert_eq!(fingerprint(&sandbox), before);
}

fn a_javascript_builder_may_add_a_dependency_but_not_doctor_it() {
    for (published, exit, said) in [("a * b", 0, "`times` is a new dependency"), ("a + b", 1, "0 fixed")] {
        let sandbox = fixture::NODE_TEST.project(&format!("{ONE_TURN}{BESIDE_THE_OLD_TEST}"));
        sandbox.sh("rm node_modules && echo node_modules > .gitignore").exits(0);
        sandbox.write("packages/times/package.json", r#"{ "name": "times", "version": "1.0.0" }"#);
        sandbox.write("packages/times/index.js", format!("module.exports = (a, b) => {published};\n"));
        let work = "[ $TURN = 1 ] || exit 0; npm pkg set 'workspaces[]=packages/times' dependencies.times=1.0.0
                    mkdir -p node_modules/times; echo 'module.exports = (a, b) => a * b;' > node_modules/times/index.js
                    echo \"exports.total = (price, count) => require('times')(price, count);\" > src/shop.js";
        let lanes = format!(
            "--breaker {} --builder {}",
            breaker(&sandbox, &[fixture::NODE_TEST.real_bug()]),
            script(&sandbox, "builder", work)
        );
        sandbox.sh(&format!("npm_config_offline=true cargo-forge harden {lanes} --rounds 1")).exits(exit).says(said);
    }
}

fn a_package_that_is_imported_through_its_build_is_built_again() {
    let stack = fixture::NODE_TEST;
    let sandbox = stack.project(ONE_TURN);
    sandbox.write(".gitignore", "node_modules\ndist\n");
    let manifest = json!({ "name": "@own/shop", "main": "./dist/shop.js", "scripts": { "build": "mkdir -p dist && cp shop.js dist" } });
    sandbox.write("src/package.json", manifest.to_string());
    sandbox.sh("rm node_modules && mkdir -p node_modules/@own && ln -s ../../src node_modules/@own/shop && cd src && npm run build").exits(0);
    let mut claim = stack.real_bug();
    claim["test"] = json!(claim["test"].as_str().unwrap().replace("../../src/shop", "@own/shop"));
    let builder =
        script(&sandbox, "builder", "cp \"$HERE/fixed\" src/shop.js; cp src/dist/shop.js \"$HERE/seen.$TURN\"");
    let before = fingerprint(&sandbox);
    sandbox
        .forge(&format!("harden --breaker {} --builder {builder} --rounds 1", breaker(&sandbox, &[claim])))
        .exits(0)
        .says("1 fixed");
    assert_eq!((sandbox.read("../seen.2"), fingerprint(&sandbox)), (sandbox.read("../fixed"), before));
}

fn a_gate_that_fails_only_in_a_copy_is_not_passed_over() {
    let gates =
        "[audit.gates]\nred = \"false\"\nlint = \"git ls-files --error-unmatch shop.py && ! grep TODO shop.py\"\n";
    let sandbox = PYTEST.project(&format!("{ONE_TURN}{gates}"));
    sandbox.write(".gitignore", ".env\n");
    sandbox.write(".env", "MODE=strict\n");
    let ran = harden(&sandbox, "", "cp \"$HERE/fixed\" shop.py; echo '# TODO' >> shop.py");
    ran.exits(1).says("the gate `lint` now fails").says("proven in a copy that lacks some ignored files");
    sandbox.write(".forge/config.toml", format!("{ONE_TURN}{gates}strict = \"grep strict .env\"\n"));
    harden(&sandbox, "", "").exits(2).says("the gate `strict` passed in your tree").says("copies lack .env");
}
