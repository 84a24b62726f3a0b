//! Digests stay the same from release to release and from one spelling to another, and differ when the meaning does.

use super::project::Project;
use crate::support::trials;
use cargo_forge::internals::seal::PartKind;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[];
        released_digests_do_not_change,
        spellings_of_one_program_agree,
        near_misses_differ,
        random_layout_changes_nothing,
        any_changed_token_changes_the_digest,
        damaged_source_never_panics,
        a_test_holds_only_its_own_share_of_a_large_file,
    ]
}

fn project(body: &str) -> Project {
    Project::new("")
        .appending("a_test.go", &format!("package m\nimport \"testing\"\nfunc TestA(t *testing.T) {{\n{body}\n}}"))
}

fn try_digest(body: &str) -> Option<String> {
    let test = project(body).try_seal("a_test.go").ok()?.tests.pop()?;
    Some(test.parts.iter().find(|part| part.kind == PartKind::Test)?.digest.to_string())
}

#[track_caller]
fn digest(body: &str) -> String {
    try_digest(body).unwrap_or_else(|| panic!("does not parse:\n{body}"))
}

/// Tokens apart. `~` is a place where a line may break, and `,?` an optional comma that allows one.
const SAMPLE: &str = "rows := [ ] struct { ~ a , ~ b int } { ~ { ~ 1 , ~ 2 ,? } , ~ { a : 3 } ,? } ; \
    for i , row := range rows { ~ if got := f ( ~ row . ~ a , ~ \"x\" ,? ) ; got != ~ - row . b + ~ i * 2 { ~ \
    t . Errorf ( ~ \"%d\" , ~ got [ 1 : ] ,? ) } else { ~ defer g ( & row , 'c' , 1.5 ) } }";

fn plain(tokens: &[&str]) -> String {
    tokens.iter().filter(|token| !["~", ",?"].contains(token)).copied().collect::<Vec<_>>().join(" ")
}

fn released_digests_do_not_change() {
    assert_eq!(
        digest(&plain(&SAMPLE.split(' ').collect::<Vec<_>>())),
        "fd31cd91965c7379f2a84fa45da9187c9d94321247585d7480d08a475a5e4f61"
    );
    let test = Project::new(include_str!("rules.txtar")).test("p/p_test.go", "TestAdd");
    let listed: String = test
        .parts_and_data()
        .map(|p| format!("{} {} {} {}\n", p.kind.as_str(), p.file, p.name, p.digest.prefix(12)))
        .collect();
    assert_eq!(listed, include_str!("parts.golden"));
}

fn spellings_of_one_program_agree() {
    for (one, other) in [
        ("_ = []T{T{1}, T{2}}", "_ = []T{{1}, {2}}"),
        ("_ = map[K]*V{K{1}: &V{2}}", "_ = map[K]*V{{1}: {2}}"),
        ("_ = [][]T{[]T{T{1}}}", "_ = [][]T{{{1}}}"),
        ("_ = func() (a, b int) { f(func() {}); return a, b }", "_ = func() (a, b int) { f(func() {}); return }"),
        ("type P[A any, B any] int", "type P[A, B any] int"),
        ("_ = s[1:len(s)]", "_ = s[1:]"),
        ("for i, _ := range s {}; for _ = range s {}", "for i := range s {}; for range s {}"),
        ("for ; x; {}; for ;; {}", "for x {}; for {}"),
        ("if (a == b) { f((c)) };;", "if a == b { f(c) }"),
        ("_ = func(a int, b int) (int) {}; _ = func() () {}", "_ = func(a, b int) int {}; _ = func() {}"),
        ("var x = 0X1F; var y interface{} = 0644", "x := 0x1f; var y any = 0o644"),
        ("var (\na int\nb int\n)", "var a int; var b int"),
        ("f(\"a\\\\b\\n\\\"\")", "f(`a\\b\n\"`)"),
    ] {
        assert_eq!(digest(one), digest(other), "{one}");
    }
}

fn near_misses_differ() {
    for (one, other) in [
        ("_ = (a + b) * c", "_ = a + b*c"),
        ("_ = s[1:]", "_ = s[:1]"),
        ("_ = s[1:len(r)]", "_ = s[1:]"),
        ("_ = []any{T{1}}", "_ = []any{U{1}}"),
        ("_ = []I{&T{1}}", "_ = []I{T{1}}"),
        ("for _, x := range s {}", "for x := range s {}"),
        ("for x = range s {}", "for x := range s {}"),
        ("for f(); ; {}", "for ; ; f() {}"),
        ("f(`\\n`)", "f(\"\\n\")"),
        ("f('a')", "f(\"a\")"),
        ("f(1)", "f(1.0)"),
        ("f(010)", "f(10)"),
        ("f(a...)", "f(a)"),
        ("f()", "_ = f"),
        ("if a { f() }; g()", "if a { f(); g() }"),
        ("_ = func() { return\nf() }", "_ = func() { return f() }"),
        ("_ = make(n - 1)", "_ = make(n - 2)"),
        ("_ = func() (a, b int) { return b, a }", "_ = func() (a, b int) { return }"),
        (
            "_ = func() (a int) { f(func() (b int) { return a }) }",
            "_ = func() (a int) { f(func() (b int) { return }) }",
        ),
        ("_ = new(1)", "_ = new(2)"),
        ("var c <-chan int", "var c chan<- int"),
    ] {
        assert_ne!(digest(one), digest(other), "{one}");
    }
}

fn random_layout_changes_nothing() {
    let tokens: Vec<&str> = SAMPLE.split(' ').collect();
    let expected = digest(&plain(&tokens));
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let respell = |token: &&'static str| {
            let choices: &[&str] = match *token {
                "~" => &["", "\n", "\r\n\t", " // t.Skip()\n", "\n\n"],
                ",?" => &["", ",", ",\n"],
                "\"x\"" => &["\"x\"", "`x`", "\"\\x78\""],
                "2" => &["2", "0x2", "(2)"],
                _ => std::slice::from_ref(token),
            };
            format!("{}{}", random.choice(choices).unwrap(), random.choice([" ", "\t ", " /* ; */ "]).unwrap())
        };
        let body: String = tokens.iter().map(respell).collect();
        assert_eq!(digest(&body), expected, "{body}");
    }
}

fn any_changed_token_changes_the_digest() {
    let text = plain(&SAMPLE.split(' ').collect::<Vec<_>>());
    let (tokens, original, mut compared) = (text.split(' ').collect::<Vec<_>>(), digest(&text), 0);
    for index in 0..tokens.len() {
        for replacement in ["", "z", "7", "==", "-", "*"].into_iter().filter(|other| *other != tokens[index]) {
            let mut changed = tokens.clone();
            changed[index] = replacement;
            if let Some(digest) = try_digest(&changed.join(" ")) {
                assert_ne!(digest, original, "{}", changed.join(" "));
                compared += 1;
            }
        }
    }
    assert!(compared > 50, "only {compared} mutants parsed");
}

fn damaged_source_never_panics() {
    let archive = include_str!("rules.txtar");
    let (mut random, mut refused) = (fastrand::Rng::with_seed(9), 0);
    for _ in 0..200 {
        let (name, text) = random.choice(super::project::files(archive)).unwrap();
        let mut damaged: Vec<char> = text.chars().collect();
        let at = random.usize(..damaged.len());
        damaged.splice(at..damaged.len().min(at + random.usize(..20)), random.choice(['é', '"', '(', '}', '\0', '`']));
        let project = Project::new(archive).with(&format!("-- {name} --\n{}", damaged.iter().collect::<String>()));
        refused += usize::from(project.parts("p/p_test.go", "TestAdd").is_none());
    }
    assert!(refused > 0);
    let nested = format!("_ = {}1{}", "(".repeat(5000), ")".repeat(5000));
    assert!(project(&nested).try_seal("a_test.go").unwrap_err().message.contains("nests deeper"));
}

fn a_test_holds_only_its_own_share_of_a_large_file() {
    let tests: String = (0..2000).map(|n| format!("func Test{n}(t *testing.T) {{ helper({n}) }}\n")).collect();
    let seal =
        project("").appending("a_test.go", &format!("func helper(int) {{}}\n{tests}")).try_seal("a_test.go").unwrap();
    assert_eq!(seal.tests.len(), 2001);
    assert!(seal.tests[1..].iter().all(|test| test.parts.len() == 2));
}
