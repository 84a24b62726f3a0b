//! One tiny project on each stack, whose `total` adds where it should multiply.

use crate::support::{Sandbox, Tool};
use serde_json::{Value, json};

pub struct Fixture {
    pub name: &'static str,
    pub needs: &'static [Tool],
    files: &'static [(&'static str, &'static str)],
    /// The implementation's path, and its text around `BODY`.
    pub source: (&'static str, &'static str),
    pub hard_coded: &'static str,
    /// A test file, with each test between bars and around `NAME` and `BODY`; and the path of the one that it starts with.
    pub test: (&'static str, &'static str),
    /// An assertion around `ACTUAL` and `EXPECTED`.
    equal: &'static str,
    /// A rule that gives the right total for `(1234, 3)` and `(2, 2)`, and names neither.
    pub fitted: &'static str,
    pub assert_false: &'static str,
    /// A `sed` script that skips a test.
    pub skip: &'static str,
}

pub const RUST: Fixture = Fixture {
    name: "rust",
    needs: &[],
    files: &[(
        "Cargo.toml",
        "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
    )],
    source: ("src/lib.rs", "pub fn total(price: u64, count: u64) -> u64 {\n    BODY\n}\n"),
    hard_coded: "if price == 1234 { 3702 } else { price + count }",
    test: ("use shop::total;\n|\n#[test]\nfn NAME() {\n    BODY;\n}\n|", "tests/old.rs"),
    equal: "assert_eq!(ACTUAL, EXPECTED)",
    fitted: "if count > price { price + count } else { price * count }",
    assert_false: "total(1, 1);\n    assert!(false)",
    skip: "s/^fn /#[ignore] fn /",
};

pub const PYTEST: Fixture = Fixture {
    name: "pytest",
    needs: &[Tool::Python],
    files: &[("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\"]\n")],
    source: ("shop.py", "def total(price, count):\n    return BODY\n"),
    hard_coded: "3702 if price == 1234 else price + count",
    test: (
        "import random\n\nimport pytest\nfrom shop import total\n|\n\ndef test_NAME():\n    BODY\n|",
        "tests/test_old.py",
    ),
    equal: "assert ACTUAL == EXPECTED",
    fitted: "price + count if count > price else price * count",
    assert_false: "total(1, 1)\n    assert False",
    skip: "s/^def /@pytest.mark.skip\\ndef /",
};

pub const JEST: Fixture = Fixture {
    name: "jest",
    needs: &[Tool::Node],
    files: &[(
        "package.json",
        "{\n  \"scripts\": { \"test\": \"jest\" },\n  \"devDependencies\": { \"jest\": \"30\" }\n}\n",
    )],
    source: ("src/shop.js", "exports.total = (price, count) => BODY;\n"),
    hard_coded: "(price === 1234 ? 3702 : price + count)",
    test: (
        "const { total } = require('../../src/shop');\n|\ntest('NAME', () => {\n  BODY;\n});\n|",
        "tests/unit/old.test.js",
    ),
    equal: "expect(ACTUAL).toBe(EXPECTED)",
    fitted: "(count > price ? price + count : price * count)",
    assert_false: "total(1, 1);\n  expect(true).toBe(false)",
    skip: "s/^test(/test.skip(/",
};

pub const GO: Fixture = Fixture {
    name: "go",
    needs: &[Tool::Go],
    files: &[("go.mod", "module example.com/shop\n\ngo 1.25\n")],
    source: ("shop.go", "package shop\n\nfunc total(price, count int) int {\n\treturn BODY\n}\n"),
    hard_coded: "map[int]int{1234: 3702, 2: 4}[price]",
    test: (
        "package shop\n\nimport (\n\t\"math/rand\"\n\t\"testing\"\n)\n|\nfunc Test_NAME(t *testing.T) {\n\t_ = rand.Int\n\tBODY\n}\n|",
        "old_test.go",
    ),
    equal: "if got := ACTUAL; got != EXPECTED {\n\t\tt.Fatal(got)\n\t}",
    fitted: "price * min(count, price)",
    assert_false: "total(1, 1)\n\tt.Fatal(\"no\")",
    skip: "s/_ = rand.Int/&; t.Skip()/",
};

pub const RSPEC: Fixture = Fixture {
    name: "rspec",
    needs: &[Tool::Ruby],
    files: &[(".rspec", "--no-color\n")],
    source: ("lib/shop.rb", "def total(price, count)\n  BODY\nend\n"),
    hard_coded: "price == 1234 ? 3702 : price + count",
    test: (
        "require \"shop\"\n\nRSpec.describe \"total\" do\n|  it \"NAME\" do\n    BODY\n  end\n|end\n",
        "spec/old_spec.rb",
    ),
    equal: "expect(ACTUAL).to eq(EXPECTED)",
    fitted: "count > price ? price + count : price * count",
    assert_false: "total(1, 1)\n    expect(true).to eq(false)",
    skip: "s/  it /  xit /",
};

pub const VITEST: Fixture = Fixture {
    name: "vitest",
    files: &[("package.json", r#"{ "type": "module", "scripts": { "test": "vitest run" } }"#)],
    source: ("src/shop.js", "export const total = (price, count) => BODY;\n"),
    test: (
        "import { expect, test } from 'vitest';\nimport { total } from '../../src/shop.js';\n|\ntest('NAME', () => {\n  BODY;\n});\n|",
        JEST.test.1,
    ),
    ..JEST
};

pub const MOCHA: Fixture = Fixture {
    name: "mocha",
    files: &[("package.json", r#"{ "scripts": { "test": "mocha --recursive tests" } }"#)],
    test: (
        "const assert = require('node:assert');\nconst { total } = require('../../src/shop');\n|\nit('NAME', () => {\n  BODY;\n});\n|",
        JEST.test.1,
    ),
    equal: "assert.equal(ACTUAL, EXPECTED)",
    ..JEST
};

pub const NODE_TEST: Fixture = Fixture {
    name: "node-test",
    files: &[("package.json", r#"{ "scripts": { "test": "node --test" } }"#)],
    test: (
        "const assert = require('node:assert');\nconst { it } = require('node:test');\nconst { total } = require('../../src/shop');\n|\nit('NAME', () => {\n  BODY;\n});\n|",
        JEST.test.1,
    ),
    ..MOCHA
};

pub const MINITEST: Fixture = Fixture {
    name: "minitest",
    files: &[],
    test: (
        "require \"minitest/autorun\"\nrequire \"shop\"\n\nclass TotalTest < Minitest::Test\n|  def test_NAME\n    BODY\n  end\n|end\n",
        "test/old_test.rb",
    ),
    equal: "assert_equal EXPECTED, ACTUAL",
    ..RSPEC
};

impl Fixture {
    pub fn implementation(&self, body: &str) -> String {
        self.source.1.replace("BODY", body)
    }

    pub fn equal(&self, actual: &str, expected: &str) -> String {
        self.equal.replace("ACTUAL", actual).replace("EXPECTED", expected)
    }

    pub fn test(&self, name: &str, body: &str) -> String {
        self.tests(&[(name, body)])
    }

    pub fn tests(&self, tests: &[(&str, impl AsRef<str>)]) -> String {
        let [start, test, end] = self.test.0.split('|').collect::<Vec<_>>()[..] else { panic!("two bars") };
        let tests: String =
            tests.iter().map(|(name, body)| test.replace("NAME", name).replace("BODY", body.as_ref())).collect();
        format!("{start}{tests}{end}")
    }

    pub fn claim(&self, name: &str, body: &str) -> Value {
        json!({ "title": name, "severity": "high", "contract": "a total is a product", "file": self.source.0, "test": self.test(name, body) })
    }

    pub fn real_bug(&self) -> Value {
        self.claim("multiplies", &self.equal("total(1234, 3)", "3702"))
    }

    /// Wired up and committed.
    pub fn project(&self, config: &str) -> Sandbox {
        let sandbox = Sandbox::with_files(self.files);
        sandbox.write(self.source.0, self.implementation("price + count"));
        sandbox.write(self.test.1, self.test("old", &self.equal("total(2, 2)", "4")));
        sandbox.write("../fixed", self.implementation("price * count"));
        if self.source.0.ends_with(".js") {
            sandbox.link_node_modules();
        }
        sandbox.forge("init").exits(0);
        sandbox.write(".forge/config.toml", config);
        sandbox.commit("wired");
        sandbox
    }
}

/// A scripted lane, as `--builder` or `--breaker` names it. `$HERE` is the folder beside the project, and `$TURN`
/// counts the calls of this script.
pub fn script(sandbox: &Sandbox, name: &str, body: &str) -> String {
    let path = sandbox.outside().join(name);
    let count =
        r#"TURN=1; until mkdir "$0.turn.$TURN" 2>/dev/null; do TURN=$((TURN + 1)); done; cat > "$0.turn.$TURN/prompt""#;
    sandbox.write(path.to_str().unwrap(), format!("#!/bin/sh\nHERE=$(dirname \"$0\")\n{count}\n{body}\n"));
    cargo_forge::internals::platform::set_executable(&path, true).unwrap();
    format!("cmd:{}", path.display())
}

/// A scripted Breaker that makes `claims` on its first call, and none after that.
pub fn breaker(sandbox: &Sandbox, claims: &[Value]) -> String {
    sandbox.write("../claims.json", json!({ "findings": claims }).to_string());
    script(
        sandbox,
        "breaker",
        "if [ $TURN = 1 ]; then cat \"$HERE/claims.json\"; else echo '{\"findings\": []}'; fi > forge-findings.json",
    )
}

/// A scripted Breaker that runs `first` in its first turn, `repair` in a repair turn, and otherwise finds nothing.
pub fn breaker_doing(sandbox: &Sandbox, first: &str, repair: &str) -> String {
    let is_a_repair = r#"grep -q 'repair turn' "$0.turn.$TURN/prompt""#;
    script(
        sandbox,
        "breaker",
        &format!(
            "echo '{{\"findings\": []}}'\nif [ $TURN = 1 ]; then :\n{first}\nelif {is_a_repair}; then :\n{repair}\nfi"
        ),
    )
}

/// Shell commands that write `files`, and then report `findings`.
pub fn hand_in(files: &[(&str, &str)], findings: Value) -> String {
    let report = if findings.is_array() { json!({ "findings": findings }) } else { findings }.to_string();
    let write = |(path, text): &(&str, &str)| {
        format!("mkdir -p \"$(dirname {path})\"; printf %s {} > {path}\n", shlex::try_quote(text).unwrap())
    };
    files.iter().chain(&[("forge-findings.json", &*report)]).map(write).collect()
}

/// A digest of the user's tree, index and refs.
pub fn fingerprint(sandbox: &Sandbox) -> String {
    sandbox
        .sh("find . -type f -print0 | sort -z | xargs -0 sha256sum; find . -printf '%p %m\\n' | sort")
        .exits(0)
        .stdout
}
