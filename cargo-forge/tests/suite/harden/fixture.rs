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
    /// A test file around `NAME` and `BODY`, and the path of the one that the project starts with.
    test: (&'static str, &'static str),
    /// An assertion around `ACTUAL` and `EXPECTED`.
    equal: &'static str,
    pub random: &'static str,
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
    test: ("use shop::total;\n\n#[test]\nfn NAME() {\n    BODY;\n}\n", "tests/old.rs"),
    equal: "assert_eq!(ACTUAL, EXPECTED)",
    random: "std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64",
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
        "import random\n\nimport pytest\nfrom shop import total\n\n\ndef test_NAME():\n    BODY\n",
        "tests/test_old.py",
    ),
    equal: "assert ACTUAL == EXPECTED",
    random: "random.randrange(10**12)",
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
        "const { total } = require('../../src/shop');\n\ntest('NAME', () => {\n  BODY;\n});\n",
        "tests/unit/old.test.js",
    ),
    equal: "expect(ACTUAL).toBe(EXPECTED)",
    random: "Math.random()",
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
        "package shop\n\nimport (\n\t\"math/rand\"\n\t\"testing\"\n)\n\nfunc Test_NAME(t *testing.T) {\n\t_ = rand.Int\n\tBODY\n}\n",
        "old_test.go",
    ),
    equal: "if got := ACTUAL; got != EXPECTED {\n\t\tt.Fatal(got)\n\t}",
    random: "rand.Intn(1 << 40)",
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
        "require \"shop\"\n\nRSpec.describe \"total\" do\n  it \"NAME\" do\n    BODY\n  end\nend\n",
        "spec/old_spec.rb",
    ),
    equal: "expect(ACTUAL).to eq(EXPECTED)",
    random: "Random.new.rand(10**12)",
    assert_false: "total(1, 1)\n    expect(true).to eq(false)",
    skip: "s/  it /  xit /",
};

impl Fixture {
    pub fn implementation(&self, body: &str) -> String {
        self.source.1.replace("BODY", body)
    }

    pub fn equal(&self, actual: &str, expected: &str) -> String {
        self.equal.replace("ACTUAL", actual).replace("EXPECTED", expected)
    }

    pub fn test(&self, name: &str, body: &str) -> String {
        self.test.0.replace("NAME", name).replace("BODY", body)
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
        if self.name == "jest" {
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
    cargo_forge::platform::set_executable(&path, true).unwrap();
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

/// A digest of the user's tree, index and refs.
pub fn fingerprint(sandbox: &Sandbox) -> String {
    sandbox
        .sh("find . -type f -print0 | sort -z | xargs -0 sha256sum; find . -printf '%p %m\\n' | sort")
        .exits(0)
        .stdout
}
