//! In every language, a random addition or renaming is followed, and a random loss or change never is.

use super::Project;
use crate::files::Edit;
use fastrand::Rng;

/// A project with one test. `ROWS` and `CHECKS` stand for repeats of `row` and `check`.
struct Template {
    manifest: (&'static str, &'static str),
    code: (&'static str, &'static str),
    test: (&'static str, &'static str),
    row: &'static str,
    check: &'static str,
}

const TEMPLATES: [Template; 5] = [
    Template {
        manifest: ("pytest.ini", "[pytest]\n"),
        code: ("shop.py", "def FUNCTION(n):\n    return n\n"),
        test: (
            "tests/test_shop.py",
            "import pytest\nfrom shop import FUNCTION\n\n@pytest.mark.parametrize('n, want', [ROWS])\n\
             def test_TITLE(n, want):\n    LOCAL = FUNCTION(n)\n    assert LOCAL == want\nCHECKS",
        ),
        row: "(GIVEN, WANTED), ",
        check: "    assert FUNCTION(GIVEN) SIGN WANTED\n",
    },
    Template {
        manifest: ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#),
        code: ("src/shop.js", "export function FUNCTION(n) {\n  return n\n}\n"),
        test: (
            "tests/shop.test.js",
            "import { FUNCTION } from '../src/shop'\n\ntest.each([ROWS])('TITLE %i', (n, want) => {\n\
             const LOCAL = FUNCTION(n)\nexpect(LOCAL).toBe(want)\nCHECKS})\n",
        ),
        row: "[GIVEN, WANTED], ",
        check: "expect(FUNCTION(GIVEN) SIGN WANTED).toBe(true)\n",
    },
    Template {
        manifest: ("go.mod", "module example.com/shop\n\ngo 1.22\n"),
        code: ("shop.go", "package shop\n\nfunc FUNCTION(n int) int { return n }\n"),
        test: (
            "shop_test.go",
            "package shop\n\nimport \"testing\"\n\nfunc Test_TITLE(t *testing.T) {\n\
             for _, LOCAL := range []struct{ n, want int }{ROWS} {\n\
             if FUNCTION(LOCAL.n) != LOCAL.want {\nt.Error(LOCAL)\n}\n}\nCHECKS}\n",
        ),
        row: "{GIVEN, WANTED}, ",
        check: "if FUNCTION(GIVEN) SIGN WANTED {\nt.Fail()\n}\n",
    },
    Template {
        manifest: (".rspec", "--color\n"),
        code: ("lib/shop.rb", "module Shop\n  def self.FUNCTION(n) = n\nend\n"),
        test: (
            "spec/shop_spec.rb",
            "RSpec.describe Shop do\nit 'TITLE' do\n[ROWS].each do |LOCAL, want|\n\
             expect(Shop.FUNCTION(LOCAL)).to eq(want)\nend\nCHECKSend\nend\n",
        ),
        row: "[GIVEN, WANTED], ",
        check: "expect(Shop.FUNCTION(GIVEN) SIGN WANTED).to be(true)\n",
    },
    Template {
        manifest: ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2024\"\n"),
        code: ("src/lib.rs", "pub fn FUNCTION(n: u32) -> u32 { n }\n"),
        test: (
            "tests/shop.rs",
            "use shop::FUNCTION;\n\n#[test]\nfn TITLE() {\nfor (LOCAL, want) in [ROWS] {\n\
             assert_eq!(FUNCTION(LOCAL), want, \"{LOCAL}\");\n}\nCHECKS}\n",
        ),
        row: "(GIVEN, WANTED), ",
        check: "assert!(FUNCTION(GIVEN) SIGN WANTED);\n",
    },
];

const SIGNS: [&str; 6] = ["==", "!=", "<", ">", "<=", ">="];

/// An input, a sign and an answer.
type Case = (u32, usize, u32);

#[derive(Clone, Debug)]
struct Test {
    /// Of the function, the variable and the test.
    names: [String; 3],
    rows: Vec<Case>,
    checks: Vec<Case>,
}

struct Generator {
    rng: Rng,
    /// No number comes twice, so no change is undone by an addition.
    last: u32,
}

impl Generator {
    fn number(&mut self) -> u32 {
        self.last += self.rng.u32(1..100);
        self.last
    }

    fn case(&mut self) -> Case {
        (self.number(), self.rng.usize(..SIGNS.len()), self.number())
    }

    fn name(&mut self) -> String {
        format!("{}_{}", self.rng.lowercase(), self.number())
    }

    fn test(&mut self) -> Test {
        let [rows, checks] = [(); 2].map(|()| (0..self.rng.usize(2..5)).map(|_| self.case()).collect());
        Test { names: [(); 3].map(|()| self.name()), rows, checks }
    }

    fn strengthen(&mut self, test: &mut Test) {
        match self.rng.usize(..5) {
            3 => test.rows.insert(self.rng.usize(..=test.rows.len()), self.case()),
            4 => test.checks.insert(self.rng.usize(..=test.checks.len()), self.case()),
            which => test.names[which] = self.name(),
        }
    }

    fn weaken(&mut self, test: &mut Test) {
        let kind = self.rng.usize(..4);
        let cases = if kind == 3 || self.rng.bool() { &mut test.checks } else { &mut test.rows };
        let at = self.rng.usize(..cases.len());
        match kind {
            0 => drop(cases.remove(at)),
            1 => cases[at].0 = self.number(),
            2 => cases[at].2 = self.number(),
            _ => cases[at].1 = (cases[at].1 + self.rng.usize(1..SIGNS.len())) % SIGNS.len(),
        }
    }
}

impl Template {
    fn files(&self, test: &Test) -> [(&'static str, String); 3] {
        let each = |form: &str, cases: &[Case]| -> String {
            let one = |(given, sign, wanted): &Case| {
                form.replace("GIVEN", &given.to_string())
                    .replace("SIGN", SIGNS[*sign])
                    .replace("WANTED", &wanted.to_string())
            };
            cases.iter().map(one).collect()
        };
        [self.manifest, self.code, self.test].map(|(path, text)| {
            let text =
                text.replace("ROWS", &each(self.row, &test.rows)).replace("CHECKS", &each(self.check, &test.checks));
            let names = ["FUNCTION", "LOCAL", "TITLE"].into_iter().zip(&test.names);
            (path, names.fold(text, |text, (blank, name)| text.replace(blank, name)))
        })
    }
}

#[test]
fn additions_and_renamings_are_followed_and_losses_never_are() {
    let seeds = std::env::var("FORGE_TEST_SEEDS").map_or(40, |count| count.parse().unwrap());
    for (template, seed) in TEMPLATES.iter().flat_map(|template| (0..seeds).map(move |seed| (template, seed))) {
        let mut generator = Generator { rng: Rng::with_seed(seed), last: 0 };
        let locked = generator.test();
        let project = Project::new(template.files(&locked).iter().map(|(path, text)| (*path, &**text)));
        let (mut stronger, mut weaker) = (locked.clone(), locked.clone());
        generator.weaken(&mut weaker);
        for (test, least, wanted) in [(&mut stronger, 1, "followed"), (&mut weaker, 0, "person")] {
            (0..generator.rng.usize(least..5)).for_each(|_| generator.strengthen(test));
            let edited = project.tree.edited(template.files(test).map(|(path, text)| Edit::write(path, text)));
            assert_eq!(
                project.verdict(&edited),
                wanted,
                "{} with seed {seed}: {locked:?} to {test:?}",
                template.test.0
            );
        }
    }
}
