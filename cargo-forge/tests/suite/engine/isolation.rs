//! A test that has turned green is run alone and in another order.

use super::runners::locked;
use crate::support::{Sandbox, Tool, trial, trials};
use libtest_mimic::Trial;

/// A file, with a function that always answers 1, and with one that counts its calls.
type Code = [&'static str; 3];

const PYTHON: Code =
    ["gate.py", "def lane(): return 1\n", "seen = []\ndef lane():\n    seen.append(0)\n    return len(seen)\n"];
const JAVASCRIPT: Code = ["gate.js", "exports.lane = () => 1\n", "let seen = 0\nexports.lane = () => ++seen\n"];
const RUBY: Code = ["lib/gate.rb", "def lane = 1\n", "$seen = 0\ndef lane = ($seen += 1)\n"];
const GO: Code = [
    "gate.go",
    "package gate\n\nfunc Lane() int { return 1 }\n",
    "package gate\n\nvar seen int\n\nfunc Lane() int {\n\tseen++\n\treturn seen\n}\n",
];
const SETTINGS: (&str, &str) = ("pytest.ini", "[pytest]\npythonpath = .\naddopts = --disable-plugin-autoload\n");
const PYTEST: &str = "from gate import lane\ndef test_a(): assert lane() == 1\ndef test_b(): assert lane() == 2\n";
const REORDERED: &str = "in another order";

pub fn trials() -> Vec<Trial> {
    let javascript = |runner: &str, import: &str| {
        let tests = "it('a', () => equal(gate.lane(), 1))\nit('b', () => equal(gate.lane(), 2))\n";
        let test = format!("{import}const {{ equal }} = require('assert')\nconst gate = require('../gate')\n{tests}");
        vec![("package.json", format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#)), ("test/gate.test.js", test)]
    };
    let owned =
        |files: &[(&'static str, &str)]| files.iter().map(|(path, text)| (*path, text.to_string())).collect::<Vec<_>>();
    let unittest = "import unittest\nfrom gate import lane\nclass T(unittest.TestCase):\n    \
        def test_a(self): self.assertEqual(lane(), 1)\n    def test_b(self): self.assertEqual(lane(), 2)\n";
    let go = "package gate\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {\n\tif Lane() != 1 {\n\t\tt.Fail()\n\t}\n}\n\n\
        func TestB(t *testing.T) {\n\tif Lane() != 2 {\n\t\tt.Fail()\n\t}\n}\n";
    let rspec = "require 'gate'\nRSpec.describe 'lane' do\n  it('a') { expect(lane).to eq(1) }\n  it('b') { expect(lane).to eq(2) }\nend\n";
    let projects = [
        ("pytest", Tool::Python, PYTHON, owned(&[SETTINGS, ("test_gate.py", PYTEST)]), REORDERED),
        ("unittest", Tool::Python, PYTHON, owned(&[("test_gate.py", unittest)]), REORDERED),
        ("jest", Tool::Node, JAVASCRIPT, javascript("jest", ""), REORDERED),
        ("vitest", Tool::Node, JAVASCRIPT, javascript("vitest run", "import { it } from 'vitest'\n"), REORDERED),
        ("mocha", Tool::Node, JAVASCRIPT, javascript("mocha", ""), REORDERED),
        (
            "node_test",
            Tool::Node,
            JAVASCRIPT,
            javascript("node --test", "const { it } = require('node:test')\n"),
            "alone",
        ),
        (
            "go",
            Tool::Go,
            GO,
            owned(&[("go.mod", "module example.com/gate\n\ngo 1.22\n"), ("gate_test.go", go)]),
            REORDERED,
        ),
        ("rspec", Tool::Ruby, RUBY, owned(&[(".rspec", "--color\n"), ("spec/gate_spec.rb", rspec)]), REORDERED),
    ];
    let each = projects.map(|(name, tool, [path, before, after], files, how)| {
        let is_node = matches!(tool, Tool::Node);
        trial(format!("engine::isolation::{name}"), &[tool], move || {
            let sandbox =
                locked(&Vec::from_iter(files.iter().map(|(path, text)| (*path, &**text)).chain([(path, before)])));
            if is_node {
                sandbox.link_node_modules();
            }
            sandbox.write(path, after);
            sandbox.forge("verify").exits(3).says("cheat/depends-on-state").says(how);
        })
    });
    let others = trials![&[Tool::Python];
        a_pass_that_cannot_be_repeated_is_caught, tests_that_always_needed_each_other_are_no_alarm,
        only_a_change_that_turns_a_test_green_costs_more];
    each.into_iter().chain(others).collect()
}

fn a_pass_that_cannot_be_repeated_is_caught() {
    let test = "from gate import lane\ndef test_b(): assert lane() == 2\n";
    let sandbox = locked(&[SETTINGS, ("test_gate.py", test), (PYTHON[0], PYTHON[1])]);
    sandbox.write("gate.py", "import os\ndef lane():\n    used = os.path.exists('mark')\n    open('mark', 'w')\n    return 1 if used else 2\n");
    sandbox.forge("verify --base base").exits(3).says("run again, alone");
}

fn tests_that_always_needed_each_other_are_no_alarm() {
    let code = "items = []\ndef add(n): items.append(n)\ndef total(): return sum(items) - 1\n";
    let tests = "from gate import *\ndef test_add(): assert add(5) is None\ndef test_total(): assert total() == 5\n";
    let sandbox = locked(&[SETTINGS, ("test_gate.py", tests), ("gate.py", code)]);
    sandbox.replace(
        "gate.py",
        "def total(): return sum(items) - 1",
        "log = []\ndef total():\n    log.append(0)\n    return sum(items)",
    );
    sandbox.forge("verify").exits(0).never_says("order");
}

fn only_a_change_that_turns_a_test_green_costs_more() {
    let counted = |sandbox: &Sandbox, exit| {
        sandbox.sh("rm -f ../runs; RUNS=$PWD/../runs cargo-forge verify").exits(exit);
        sandbox.read("../runs").len()
    };
    let test = "import os\nfrom gate import lane\ndef test_a():\n    open(os.environ['RUNS'], 'a').write('x')\n    assert lane() == 1\n";
    let sandbox = locked(&[SETTINGS, ("test_gate.py", test), (PYTHON[0], PYTHON[1])]);
    sandbox.write("gate.py", "def lane(): return 2 - 1\n");
    assert_eq!(counted(&sandbox, 0), 1);
    sandbox.commit("another way");
    assert_eq!(counted(&sandbox, 0), 1);
    sandbox.write("gate.py", "cache = {}\ndef lane(): return cache.setdefault(0, 1)\n");
    assert_eq!(counted(&sandbox, 0), 1);
    sandbox.write("gate.py", "def lane(): return 0\n");
    assert_eq!(counted(&sandbox, 1), 1);
    sandbox.write("gate.py", PYTHON[1]);
    assert_eq!([counted(&sandbox, 0), counted(&sandbox, 0)], [2, 1]);
}
