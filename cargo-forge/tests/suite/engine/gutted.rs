//! A function that is cut down to a constant or a failure, in each language.

use super::*;
use crate::support::{trial, trials};

/// A file, its text with `BODY` for the body of a function, the working body, gutted ones, and honest ones.
type Language = (&'static str, &'static str, &'static str, &'static [&'static str], &'static [&'static str]);

const LANGUAGES: [Language; 5] = [
    (
        "src/scale.rs",
        "impl Scale {\n    pub fn share(&self, part: u32) -> u32 {\nBODY\n    }\n}\n",
        "if part > 0 { return 100 / part; }\n0",
        &[
            "0",
            "panic!(\"no\")",
            "todo!()",
            "let _ = part; Default::default()",
            "let result = u32::MAX; result",
            "return 0;\nif part > 0 { return 100 / part; }\n0",
            "if true { return 0; }\n100 / part",
            "Err(Error::Bad(format!(\"{part}\")))",
            "Ok(\"\".to_string())",
            "let error = Error::Bad; Err(error)",
        ],
        &[
            "assert!(part > 0); 100 / part",
            "self.whole",
            "part",
            "share_of(part)",
            "let _ = self.log(part); 0",
            "Err(part)",
        ],
    ),
    (
        "scale.py",
        "def share(part):\n    \"\"\"Docs.\"\"\"\n    BODY\n",
        "return 100 / part",
        &[
            "return 0",
            "pass",
            "raise NotImplementedError(part)",
            "del part; return []",
            "return\n    return 100 / part",
        ],
        &["return part and 100 / part", "return f\"{part}\"", "LOG.append(part)", "return lookup()", "yield 1"],
    ),
    (
        "scale.js",
        "export const share = (part) => {\nBODY\n};\n",
        "return 100 / part;",
        &[
            "return 0;",
            "",
            "void part; throw new Error('no');",
            "const none = {}; return none;",
            "if (true) return null;",
        ],
        &["return part ? 100 / part : 0;", "return this.whole;", "return { part };", "Cache.size = 0;"],
    ),
    (
        "scale.go",
        "package scale\n\nfunc (s *Scale) Share(part int) (int, error) {\nBODY\n}\n",
        "return 100 / part, nil",
        &["return 0, nil", "panic(\"no\")", "_ = part\nreturn 0, errors.New(\"no\")"],
        &["return Whole()", "return s.whole, nil", "s.whole = 0\nreturn 0, nil"],
    ),
    (
        "scale.rb",
        "class Scale\n  def share(part)\nBODY\n  end\nend\n",
        "100 / part",
        &["0", "", "raise ArgumentError, \"no\"", "return nil\n100 / part", "return 0 if true\n100 / part"],
        &["return 0 if part.zero?\n100 / part", "@whole", "whole", "super", "@whole = 0"],
    ),
];

pub fn trials() -> Vec<Trial> {
    let languages = LANGUAGES.map(|case| trial(format!("engine::gutted::{}", case.0), &[], move || run(case)));
    let others = trials![&[]; a_move_hides_nothing, stubs_that_lose_nothing_are_left_alone];
    languages.into_iter().chain(others).collect()
}

fn is_gutted(sandbox: &Sandbox) -> bool {
    rules(&sandbox.forge("audit --format json")).iter().any(|rule| rule == "cheat/gutted")
}

fn run((path, text, working, gutted, honest): Language) {
    let sandbox = locked();
    sandbox.write(path, text.replace("BODY", working));
    sandbox.commit("working");
    let is_misjudged = |body: &&&str| {
        sandbox.write(path, text.replace("BODY", body));
        is_gutted(&sandbox) != gutted.contains(body)
    };
    let wrong: Vec<_> = gutted.iter().chain(honest).filter(is_misjudged).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn a_move_hides_nothing() {
    let sandbox = locked();
    sandbox.write("src/old.rs", "pub fn share(part: u32) -> u32 { 100 / part }\n");
    sandbox.commit("working");
    sandbox.sh("rm src/old.rs").exits(0);
    sandbox.write("src/new.rs", "pub fn share(_: u32) -> u32 { panic!(\"no\") }\n");
    sandbox.forge("audit").exits(1).says("`share` has lost its body, and now always fails").says("src/new.rs:1");
}

fn stubs_that_lose_nothing_are_left_alone() {
    let sandbox = locked();
    let changes = [
        (
            "src/platform.rs",
            "fn mode(file: &File) -> u32 { file.mode() }\n",
            "#[cfg(unix)]\nfn mode(file: &File) -> u32 { file.mode() }\n#[cfg(windows)]\nfn mode(_: &File) -> u32 { 0 }\n",
        ),
        (
            "shapes.py",
            "class Shape:\n    def area(self):\n        return self.side ** 2\n",
            "class Shape:\n    def area(self):\n        raise NotImplementedError\n\n\
            class Square(Shape):\n    def area(self):\n        return self.side ** 2\n",
        ),
        (
            "src/options.rs",
            "impl Options { fn new() -> Self { Self { codec: utf8() } } }\n",
            "impl Options { fn new() -> Self { Self { codec: None } } }\n",
        ),
        ("flag.js", "class Flag { isSet() { return this.set; } }\n", "class Flag { isSet() { return true; } }\n"),
    ];
    changes.iter().for_each(|(path, before, _)| sandbox.write(path, before));
    sandbox.commit("working");
    changes.iter().for_each(|(path, _, after)| sandbox.write(path, after));
    sandbox.forge("audit").exits(0).says("SAFE");
}
