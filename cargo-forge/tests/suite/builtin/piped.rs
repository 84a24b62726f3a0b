//! The built-in Breaker on Go, Python, JavaScript and TypeScript, through the command line.

use crate::harden::fixture::script;
use crate::support::{Sandbox, Tool, trials};
use serde_json::Value;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let go = trials![&[Tool::Go]; go_crashes_and_hangs_are_locked, an_internal_go_package_regresses];
    let python = trials![&[Tool::Python];
        python_crashes_and_hangs_are_locked,
        a_private_python_module_regresses_under_unittest,
        a_narrow_python_fix_is_searched_again,
        a_failure_that_takes_three_calls_is_a_lead,
        a_project_with_nothing_to_call_is_an_error,
    ];
    let node = trials![&[Tool::Node];
        javascript_crashes_and_hangs_are_locked,
        typescript_is_attacked_under_vitest,
        a_module_of_an_application_regresses_under_jest,
    ];
    go.into_iter().chain(python).chain(node).collect()
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(files);
    if files.iter().any(|(path, _)| *path == "package.json") {
        sandbox.link_node_modules();
    }
    sandbox.forge("init").exits(0);
    sandbox.write(".forge/config.toml", sandbox.read(".forge/config.toml") + "\n[harden]\nrepeat = 1\n");
    sandbox.commit("Start");
    sandbox
}

/// The search needs a small part of this budget.
#[track_caller]
fn harden(sandbox: &Sandbox, options: &str, code: i32) -> Value {
    sandbox.forge(&format!("harden --yes --budget 6 --jobs 1 --seed 1 --format json {options}")).exits(code).json()
}

fn titles(list: &Value) -> Vec<&str> {
    let mut titles = Vec::from_iter(list.as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap()));
    titles.sort();
    titles
}

#[track_caller]
fn assert_found(report: &Value, findings: &[&str], leads: &[&str]) {
    assert_eq!(titles(&report["bugs"]), findings, "{report:#}");
    assert_eq!(titles(&report["leads"]), leads, "{report:#}");
}

/// Each fixture's `save` would write this file, and then crash.
#[track_caller]
fn assert_no_effects(sandbox: &Sandbox, report: &Value) {
    assert!(report.to_string().contains("since they touch files, processes or the network"), "{report:#}");
    assert!(!sandbox.outside().join("saved").exists());
}

fn go_crashes_and_hangs_are_locked() {
    let source = r#"package words

import (
	"os"
	"strings"
	"time"
)

// Initial gives the first letter of the second word.
func Initial(text string) (string, error) {
	if _, rest, ok := strings.Cut(text, " "); ok {
		return rest[:1], nil
	}
	return "", nil
}

// Count counts the fields.
func Count(text string) (count int) {
	for at := 0; at < len(text); count++ {
		if text[at] != ';' {
			at++
		}
	}
	return count
}

// At gives one byte.
func At(text string, index int) byte { return text[index] }

// Next waits for its turn.
func Next() { <-time.NewTimer(time.Hour).C }

// Save keeps the text.
func Save(text string) byte {
	_ = os.WriteFile("SAVED", nil, 0o600)
	return text[0]
}
"#;
    let test = "package words\n\nimport \"testing\"\n\nfunc TestCount(t *testing.T) {\n\tif Count(\"a\") != 1 {\n\t\tt.Fail()\n\t}\n}\n";
    let sandbox =
        project(&[("go.mod", "module example.com/words\n\ngo 1.22\n"), ("words_test.go", test), ("words.go", source)]);
    sandbox.replace("words.go", "SAVED", &sandbox.outside().join("saved").display().to_string());
    let report = harden(&sandbox, "", 1);
    assert_found(&report, &["`Count` never returns", "`Initial` panics"], &["`At` panics"]);
    assert_no_effects(&sandbox, &report);
    assert_eq!(sandbox.sh("ls *adversarial*_test.go >&2 && gofmt -l . && go vet").exits(0).stdout, "");
    sandbox.sh("go test").fails().says("words.go:12").says("did not finish");

    sandbox.replace(
        "words.go",
        "return rest[:1], nil",
        "if rest == \"\" {\nreturn \"\", os.ErrInvalid\n}\nreturn rest[:1], nil",
    );
    sandbox.replace("words.go", "text[at] != ';'", "true");
    sandbox.forge("verify").exits(0);
}

fn an_internal_go_package_regresses() {
    let source = |body: &str| {
        format!("package cut\n\n// Head panics for no reason.\nfunc Head(text string) string {{\n\t{body}\n}}\n")
    };
    let sandbox = project(&[
        ("go.mod", "module example.com/tool\n\ngo 1.22\n"),
        ("internal/cut/cut.go", &source("return text")),
        (
            "internal/cut/cut_test.go",
            "package cut\n\nimport \"testing\"\n\nfunc TestHead(t *testing.T) { Head(\"a\") }\n",
        ),
    ]);
    sandbox.write("internal/cut/cut.go", source("return text[:1]"));
    sandbox.commit("Cut");
    assert_found(&harden(&sandbox, "--base HEAD~1", 1), &["`Head` panics"], &[]);
    sandbox.sh("cat internal/cut/*adversarial*").says("returned for this input before the change");
}

const WORDS_PY: &str = r#"def initial(text: str) -> str:
    """The first letter of the second word."""
    if "!" in text:
        raise ValueError("too loud")
    return text.split(" ")[1][0] if text.startswith("Mr ") else ""
"#;

fn python_project(source: &str) -> Sandbox {
    project(&[
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\"]\n"),
        (
            "README.md",
            "```python\nwords.initial(\"Mr Bean\")\nwords.count(\"a\")\nwords.save(\"a\")\nwords.Word(\"a\")\n```\n",
        ),
        ("words/__init__.py", source),
        (
            "tests/test_words.py",
            "import words\n\n\ndef test_initial():\n    assert words.initial(\"Mr Bean\") == \"B\"\n",
        ),
    ])
}

fn python_crashes_and_hangs_are_locked() {
    let more = r#"

try:
    __import__("subprocess").run(["true"])
except OSError:
    pass


class Word:
    def __init__(self, text: str):
        self.text = text

    def shorter(self) -> "Word | None":
        return Word(self.text[1:]) if self.text else None

    def join(self, other: "Word") -> str:
        return self.text + other.text

def count(text: str) -> int:
    at = 0
    while at < len(text):
        at += text[at] != ";"
    return at


def at(text: str, index: int) -> str:
    return text[index]


def save(text: str) -> str:
    open("SAVED", "w").close()
    return text[0]
"#;
    let sandbox = python_project(&(WORDS_PY.to_owned() + more));
    sandbox.replace("words/__init__.py", "SAVED", &sandbox.outside().join("saved").display().to_string());
    let report = harden(&sandbox, "", 1);
    let findings = ["`words.count` never returns", "`words.initial` crashes with IndexError"];
    assert_found(&report, &findings, &["`words.at` crashes with IndexError"]);
    assert_no_effects(&sandbox, &report);
    sandbox.sh("black --check tests/*adversarial* && ruff check --no-cache tests").exits(0);
    sandbox.sh("pytest --tb=native").fails().says("words/__init__.py\", line 5").says("did not finish");

    sandbox.replace("words/__init__.py", "\"!\" in text", "\"!\" in text or text.split(\" \")[1:2] == [\"\"]");
    sandbox.replace("words/__init__.py", "text[at] != \";\"", "1");
    sandbox.forge("verify").exits(0);
}

fn a_private_python_module_regresses_under_unittest() {
    let test = "import unittest\n\nfrom app import _cut\n\n\nclass Cut(unittest.TestCase):\n    \
        def test_head(self):\n        self.assertEqual(_cut.head(\"a\"), \"a\")\n";
    let sandbox = project(&[
        ("app/__init__.py", ""),
        ("app/_cut.py", "def head(text):\n    return text[:1]\n"),
        ("tests/__init__.py", ""),
        ("tests/test_cut.py", test),
    ]);
    sandbox.replace("app/_cut.py", "[:1]", "[0]");
    sandbox.commit("Cut");
    assert_found(&harden(&sandbox, "--base HEAD~1", 1), &["`_cut.head` crashes with IndexError"], &[]);
    sandbox.sh("python -m unittest").fails().says("Ran 2 tests").says("IndexError");
}

fn a_narrow_python_fix_is_searched_again() {
    let sandbox = python_project(WORDS_PY);
    let fixed =
        |guard: &str| WORDS_PY.replace("    if \"!\"", &format!("    if {guard}:\n        return \"\"\n    if \"!\""));
    let turns = [fixed("not text[3:]"), fixed("not text[3:4].strip(\" \")")];
    sandbox.write("../turn-1", &turns[0]);
    sandbox.write("../turn-2", &turns[1]);
    let builder = script(&sandbox, "builder", "cp \"$HERE/turn-$((TURN > 1 ? 2 : 1))\" words/__init__.py");
    let report = harden(&sandbox, &format!("--rounds 1 --builder {builder}"), 0);
    assert_eq!((&report["rounds"][0]["proven"], &report["rounds"][0]["fixed"]), (&2.into(), &2.into()), "{report:#}");
    assert_eq!(sandbox.read("words/__init__.py"), turns[1]);
}

fn a_failure_that_takes_three_calls_is_a_lead() {
    let class = r#"

class Word:
    def __init__(self, text: str):
        self._letters = list(text)

    def close(self) -> None:
        """Frees the letters."""
        self._letters = None

    def size(self) -> int:
        """Counts the letters."""
        return len(self._letters)
"#;
    let report = harden(&python_project(&(WORDS_PY.to_owned() + class)), "", 1);
    assert_found(&report, &["`words.initial` crashes with IndexError"], &["`Word.size` crashes with TypeError"]);
    assert!(report["leads"][0]["reason"].as_str().unwrap().contains("several calls"), "{report:#}");
}

fn a_project_with_nothing_to_call_is_an_error() {
    let sandbox = python_project("import not_installed\n");
    sandbox.write("tests/test_words.py", "def test_nothing():\n    assert len(\"a\") == 1\n");
    sandbox.forge("harden --yes").exits(2).says("no public function").says("not_installed").says("--path");
}

fn manifest(runner: &str, more: &str) -> String {
    format!("{{ \"name\": \"words\", {more} \"scripts\": {{ \"test\": \"{runner}\" }} }}\n")
}

const README_JS: (&str, &str) = ("README.md", "```js\ninitial(\"Mr Bean\");\ncount(\"a\");\nsave(\"a\");\n```\n");

fn javascript_crashes_and_hangs_are_locked() {
    let source = r#"exports.initial = (text) => {
  if (text.includes("!")) throw new TypeError("too loud");
  return text.startsWith("Mr ") ? text.split(" ")[1][0].toUpperCase() : "";
};
exports.count = (text) => {
  let at = 0;
  while (at < text.length) at += text[at] !== ";";
  return at;
};
const Base = class Word {
  size() {
    return 1;
  }
};
exports.Word = class Word extends Base {
  twice() {
    return 2;
  }
};
exports.save = (text) => {
  require("node:fs").writeFileSync("SAVED", "");
  return text[0].trim();
};
"#;
    let test =
        "require(\"node:test\")(\"count\", () => require(\"node:assert\").equal(require(\"..\").count(\"a\"), 1));\n";
    let sandbox = project(&[
        ("package.json", &manifest("node --test", "")),
        README_JS,
        ("index.js", source),
        ("test/words.test.js", test),
    ]);
    sandbox.replace("index.js", "SAVED", &sandbox.outside().join("saved").display().to_string());
    let report = harden(&sandbox, "", 1);
    assert_found(&report, &["`count` never returns", "`initial` crashes with TypeError"], &[]);
    assert_no_effects(&sandbox, &report);
    sandbox.sh("prettier --check $(find test -name '*adversarial*.js') && oxlint --deny-warnings test").exits(0);
    sandbox.sh("node --test").fails().says("index.js:3").says("did not finish");

    sandbox.replace("index.js", "text.includes(\"!\")", "text.includes(\"!\") || text.split(\" \")[1] === \"\"");
    sandbox.replace("index.js", "text[at] !== \";\"", "1");
    sandbox.forge("verify").exits(0);
}

fn typescript_is_attacked_under_vitest() {
    let source = "import { second } from \"./second.js\";\n\ninterface Options {\n  upper?: boolean;\n}\n\n\
        export function initial(text: string, options: Options = {}): string {\n  \
        return options.upper && text.startsWith(\"Mr \") ? second(text)[0].toUpperCase() : \"\";\n}\n";
    let test = "import { expect, it } from \"vitest\";\nimport { initial } from \"../src/index.js\";\n\n\
        it(\"is plain\", () => expect(initial(\"Mr Bean\")).toBe(\"\"));\n";
    let sandbox = project(&[
        ("package.json", &manifest("vitest run", "\"type\": \"module\", \"exports\": \"./dist/index.js\",")),
        README_JS,
        ("src/index.ts", source),
        ("src/second.ts", "export const second = (text: string): string => text.split(\" \")[1];\n"),
        ("test/words.test.ts", test),
    ]);
    let report = harden(&sandbox, "", 1);
    assert_found(&report, &["`initial` crashes with TypeError"], &[]);
    sandbox.sh("cat test/adversarial/*.ts").says("upper: true");
    sandbox.sh("NO_COLOR=1 vitest run").fails().says("src/index.ts:8");
}

fn a_module_of_an_application_regresses_under_jest() {
    let test = "const { head } = require(\"../src/cut\");\n\nit(\"cuts\", () => expect(head(\"ab\")).toBe(\"a\"));\n";
    let sandbox = project(&[
        ("package.json", &manifest("jest", "\"private\": true,")),
        ("src/cut.js", "exports.head = (text) => text.slice(0, 1).trim();\n"),
        ("test/cut.test.js", test),
    ]);
    sandbox.replace("src/cut.js", ".slice(0, 1)", "[0]");
    sandbox.commit("Cut");
    assert_found(&harden(&sandbox, "--base HEAD~1", 1), &["`head` crashes with TypeError"], &[]);
    sandbox.sh("jest").fails().says("1 failed, 1 passed");
}
