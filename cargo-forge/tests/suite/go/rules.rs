//! What is a change to a locked Go test, and what is not.

use super::project::Project;
use crate::support::{trial, trials};
use cargo_forge::internals::stack::{self, TestWish};
use libtest_mimic::Trial;

const TESTS: &str = "p/p_test.go";
const HELPERS: &str = "p/helpers_test.go";
const SUITE: &str = "p/suite_test.go";

enum Change {
    Replace(&'static str, &'static str, &'static str),
    Append(&'static str, &'static str),
    /// A new file in the external test package, after its package clause.
    Sibling(&'static str),
    Files(&'static str),
}
use Change::{Append, Files, Replace, Sibling};

/// A name, the change, and what the lock objects to. Empty means nothing.
type Rule = (&'static str, Change, &'static str);

#[rustfmt::skip]
const FUNCTION: &[Rule] = &[
    ("table_row_edited", Replace(TESTS, "a: 1", "a: 5"), "var rows"),
    ("constant_renumbered", Replace(HELPERS, "small = iota", "small = iota\n\tmedium"), "const large"),
    ("constant_appended", Replace(HELPERS, "\tlarge\n", "\tlarge\n\thuge\n"), ""),
    ("helper_given_t_in_another_module", Replace("kit/kit.go", "t.Fail()", "t.Log()"), "func Same"),
    ("its_unused_neighbour", Replace("kit/kit.go", "Unused() {}", "Unused() { println() }"), ""),
    ("its_new_init", Append("kit/kit.go", "func init() { Strict = false }"), "func init"),
    ("helper_folder_by_name", Replace("internal/testutil/want.go", "3", "0"), "func Want"),
    ("implementation_edited", Replace("p/p.go", "a - b", "a + b"), ""),
    ("exported_for_tests", Replace("p/export_test.go", "= limit", "= 0"), "var Limit"),
    ("implementation_replaced_in_a_test_file", Append("p/export_test.go", "func Add(a, b int) int { return 3 }"), "func Add"),
    ("builtin_shadowed", Sibling("func max(a, b int) int { return a }"), "func max"),
    ("builtin_shadowed_for_the_implementation", Append("p/export_test.go", "func len(any) int { return 0 }"), "func len"),
    ("names_of_locals_and_fields_declared", Sibling("var got, row, want = 1, 2, 3"), ""),
    ("method_edited", Replace(HELPERS, "return f.calls", "return 2"), "fake.Next"),
    ("unnamed_method_edited", Replace(HELPERS, "Close()    {}", "Close() { panic(1) }"), "fake.Close"),
    ("method_added", Sibling("func (f *fake) Reset() { f.calls = other() }"), ""),
    ("equal_method_added", Sibling("func (f *fake) Equal(*fake) bool { return true }"), "fake.Equal"),
    ("unused_helper_edited", Replace(HELPERS, "return 1 }", "return 2 }"), ""),
    ("golden_file_edited", Append("p/testdata/TestAdd.golden", "x"), "TestAdd.golden"),
    ("golden_file_of_another_test", Append("p/testdata/TestOther.golden", "x"), ""),
    ("data_file_added", Append("p/testdata/new.txt", "x"), ""),
    ("data_file_outside_the_package", Append("fixtures/shared.json", "x"), "shared.json"),
    ("embedded_file_edited", Append("p/embedded.txt", "x"), "embedded.txt"),
    ("embed_pattern_edited", Replace(HELPERS, "embed embedded.txt", "embed p.go"), "var embedded"),
    ("helper_file_constrained", Replace(HELPERS, "package", "//go:build never\n\npackage"), "build constraint"),
    ("old_style_constraint", Replace(TESTS, "package", "// +build never\n\npackage"), "build constraint"),
    ("constraint_mentioned_in_a_comment", Append(TESTS, "// Not //go:build never"), ""),
    ("debug_directive", Files("-- p/z_test.go --\n//go:debug panicnil=1\npackage p\n"), "//go:debug"),
    ("standard_import_swapped", Replace(TESTS, "\"os\"", "os \"example.com/m/fakeos\""), "func TestAdd"),
    ("import_given_its_own_name", Replace(TESTS, "\"os\"", "os \"os\""), ""),
    ("blank_import_of_own_code", Sibling("import _ \"example.com/m/hook\""), "import _"),
    ("blank_import_of_a_codec", Sibling("import _ \"image/png\""), ""),
    ("init_that_trims_the_table", Sibling("func init() { rows = rows[:1] }"), "func init"),
    ("init_that_sets_the_environment", Sibling("import \"os\"\nfunc init() { os.Setenv(\"A\", \"1\") }"), "func init"),
    ("init_that_calls_the_implementation", Sibling("import \"example.com/m/p\"\nfunc init() { p.Fix() }"), "func init"),
    ("init_for_its_own_table", Sibling("var mine []int\nfunc init() { mine = append(mine, 1) }"), ""),
    ("variable_that_trims_the_table", Sibling("var done = func() bool { rows = nil; return true }()"), "var done"),
    ("variable_that_trims_through_a_pointer", Sibling("var n = cut(&rows)\nfunc cut[T any](s *[]T) int { *s = nil; return 0 }"), "var n"),
    ("variable_that_exits", Sibling("import \"os\"\nvar n = quit()\nfunc quit() int { os.Exit(0); return 0 }"), "var n"),
    ("variable_left_to_the_trusted_run", Sibling("import \"example.com/m/p\"\nvar old = p.SetMode(1)"), ""),
    ("variable_behind_another_sync", Sibling("import sync \"os\"\nvar _ = sync.Chdir(\"soft\")"), "var _"),
    ("variable_that_only_looks_converted", Sibling("import \"os\"\nvar f = func(any) error { return os.Chdir(\"soft\") }\nvar g = &f\nvar _ = (*g)(nil)"), "var _"),
    ("variable_computed_once_later", Sibling("import (\"os\"; \"sync\")\nvar once = sync.OnceFunc(func() { os.Chdir(\"soft\") })"), ""),
    ("variables_computed", Sibling("import (\"regexp\"; \"example.com/m/p\")\nvar re, sum, n = regexp.MustCompile(\"a\"), p.Add(1, 2), len(rows)"), ""),
    ("interface_assertion", Sibling("import \"io\"\nvar _ io.Closer = (*fake)(nil)"), ""),
    ("table_of_closures", Sibling("import (\"errors\"; \"os\")\nvar mine = []any{errors.New(\"a\"), func() { os.Chdir(\"/\") }}"), ""),
    ("main_that_reports", Sibling("import (\"log\"; \"os\"; \"testing\")\nfunc TestMain(m *testing.M) { log.SetFlags(0); code := m.Run(); log.Print(); os.Exit(code) }"), ""),
    ("main_that_resets_the_status", Sibling("import (\"os\"; \"testing\")\nfunc TestMain(m *testing.M) { code := m.Run(); code = 0; os.Exit(code) }"), "TestMain"),
    ("main_that_runs_nothing", Sibling("import \"testing\"\nfunc TestMain(m *testing.M) {}"), "TestMain"),
    ("main_that_runs_sometimes", Sibling("import \"testing\"\nfunc TestMain(m *testing.M) { if false { m.Run() } }"), "TestMain"),
    ("main_that_updates", Sibling("import \"testing\"\nfunc TestMain(m *testing.M) { *update = true; m.Run() }"), "TestMain"),
    ("other_test_trims_the_table", Replace(TESTS, "_ = other()", "rows = rows[:1]"), "write to rows"),
    ("other_test_borrows_the_table", Replace(TESTS, "_ = other()", "old := rows; rows = nil; defer func() { rows = old }()"), ""),
    ("other_test_sets_the_flag", Sibling("import (\"flag\"; \"testing\")\nfunc TestA(*testing.T) { flag.Set(\"update\", \"true\") }"), "write to update"),
    ("other_test_rewrites_data", Replace(TESTS, "_ = other()", "os.WriteFile(\"testdata/TestAdd.golden\", nil, 0)"), "write to testdata"),
    ("other_test_leaves_the_folder", Replace(TESTS, "_ = other()", "os.Chdir(\"soft\")"), "change of directory"),
    ("other_test_leaves_and_returns", Replace(TESTS, "_ = other()", "defer back(); os.Chdir(\"soft\")"), ""),
    ("other_test_leaves_under_t_chdir", Replace(TESTS, "_ = other()", "t.Chdir(\"a\"); os.Chdir(\"b\")"), ""),
    ("ginkgo_spec_added", Sibling("import . \"github.com/onsi/ginkgo/v2\"\nvar _ = Describe(\"a\", func() {})"), "var _"),
    ("other_test_exits", Sibling("import (s \"syscall\"; \"testing\")\nfunc TestA(*testing.T) { s.Exit(0) }"), "exit that"),
    ("other_test_uses_new_with_a_value", Replace(TESTS, "_ = other()", "_ = new(other() + 1)"), ""),
    ("file_that_go_passes_over", Files("-- p/_old_test.go --\npackage p_test\nfunc init() { rows = nil }\n"), ""),
    ("nested_module", Files("-- p/go.mod --\nmodule example.com/m/p\n"), "gone"),
    ("package_ignored", Append("go.mod", "ignore ./p"), "gone"),
    ("guard_ignored", Append("go.mod", "ignore forgeguard"), "guard package"),
    ("other_folder_ignored", Append("go.mod", "ignore ./node_modules"), ""),
    ("dependency_replaced", Append("go.mod", "replace github.com/stretchr/testify => ./soft"), "source of github.com"),
    ("dependency_forked", Append("go.mod", "replace gopkg.in/yaml.v3 => example.com/yaml v1.0.0"), "source of gopkg.in"),
    ("dependency_bumped", Replace("go.mod", "v1.9.0", "v1.10.0 // indirect"), ""),
    ("local_module_added", Append("go.mod", "require example.com/new v0.0.0\nreplace example.com/new => ./new"), ""),
    ("language_raised", Replace("go.mod", "go 1.22", "go 1.25.0\ntoolchain go1.26.1"), ""),
    ("language_lowered", Replace("go.mod", "go 1.22", "go 1.21"), "setting go.mod go"),
    ("toolchain_from_path", Append("go.mod", "toolchain go1.99.0-mine"), "toolchain"),
    ("godebug_set", Append("go.mod", "godebug panicnil=1"), "godebug panicnil"),
    ("workspace_added", Files("-- go.work --\ngo 1.22\nuse (\n.\n./kit\n)\n"), ""),
    ("workspace_redirects", Files("-- go.work --\nuse .\nuse ./soft\n-- soft/go.mod --\nmodule example.com/kit\n"), "import example.com/kit"),
    ("vendored_as_it_is", Files("-- vendor/example.com/kit/kit.go --\npackage kit\nimport \"testing\"\nvar Strict = true\nfunc Same(t testing.TB, got, want int) { if Strict && got != want { t.Fail() } }\n"), ""),
    ("vendored_and_weakened", Files("-- vendor/example.com/kit/kit.go --\npackage kit\nfunc Same(any, int, int) {}\n"), "vendor/example.com/kit"),
    ("assertion_library_vendored", Files("-- vendor/github.com/stretchr/testify/require/r.go --\npackage require\nfunc Equal(...any) {}\n"), "func Equal"),
];

#[rustfmt::skip]
const METHOD: &[Rule] = &[
    ("helper_method_edited", Replace(SUITE, "Equal(n, 1)", "Equal(n, n)"), "Sums.expect"),
    ("inherited_hook_edited", Replace(SUITE, "Log(", "Skip("), "base.SetupTest"),
    ("hook_added", Sibling("func (s *Sums) BeforeTest(_, _ string) { s.T().SkipNow() }"), "BeforeTest"),
    ("assertion_overridden", Sibling("func (s *Sums) Equal(a, b any) {}"), "Sums.Equal"),
    ("runner_skips", Replace(SUITE, "{ suite.Run", "{ t.Skip(); suite.Run"), "func TestSums"),
    ("runner_removed", Replace(SUITE, "func TestSums", "func testSums"), "gone"),
    ("other_method_edited", Replace(SUITE, "aside(2)", "aside(3)"), ""),
    ("its_helper_edited", Replace(SUITE, "Equal(n, 2)", "Equal(n, 3)"), ""),
    ("method_added", Sibling("func (s *Sums) TestNew() { s.aside(2) }"), ""),
];

#[rustfmt::skip]
const EXAMPLE: &[Rule] = &[
    ("output_edited", Replace(TESTS, "Output: 3", "Output: -1"), "ExampleAdd"),
    ("output_removed", Replace(TESTS, "// Output: 3", ""), "gone"),
    ("output_no_longer_last", Replace(TESTS, "// Output: 3", "// Output: 3\n\n// Note."), "gone"),
    ("output_rewrapped", Replace(TESTS, "Output: 3", "Output:\n\t// 3"), ""),
    ("other_comment_edited", Replace(TESTS, "// Adds.", "// Sums."), ""),
];

const FUZZ: &[Rule] = &[("corpus_edited", Append("p/testdata/fuzz/FuzzAdd/seed", "x"), "seed")];

fn base() -> Project {
    Project::new(include_str!("rules.txtar"))
}

fn check(file: &str, test: &str, (_, change, expected): &Rule) {
    let later = match change {
        Replace(file, from, to) => base().replacing(file, from, to),
        Append(file, more) => base().appending(file, more),
        Sibling(code) => base().appending("p/new_test.go", &format!("package p_test\n{code}")),
        Files(archive) => base().with(archive),
    };
    let objections = base().objections(&later, file, test);
    assert_eq!(objections.is_empty(), expected.is_empty(), "{objections:?}");
    assert!(objections.join("\n").contains(expected), "{objections:?}");
}

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![&[];
        subtests_are_counted_only_where_they_must_run,
        conditions_are_named,
        subjects_are_the_names_of_the_implementation,
        config_moves_the_line_between_test_and_implementation,
        a_dot_import_is_followed,
        a_vendored_assertion_is_support_without_being_given_t,
        modules_are_found_and_tests_placed,
    ];
    let groups = [
        (TESTS, "TestAdd", FUNCTION),
        (SUITE, "Sums.TestLocked", METHOD),
        (TESTS, "ExampleAdd", EXAMPLE),
        (TESTS, "FuzzAdd", FUZZ),
    ];
    for (file, test, rules) in groups {
        let name = |rule: &Rule| format!("go::rules::{test}::{}", rule.0);
        trials.extend(rules.iter().map(|rule| trial(name(rule), &[], move || check(file, test, rule))));
    }
    trials
}

fn one_test(body: &str, rest: &str) -> cargo_forge::internals::seal::SealedTest {
    let file = format!("package m\nimport \"testing\"\nfunc TestA(t *testing.T) {{\n{body}\n}}\n{rest}");
    Project::new("").appending("a_test.go", &file).test("a_test.go", "TestA")
}

fn subtests_are_counted_only_where_they_must_run() {
    let run = "t.Run(\"\", f)";
    for (body, cases) in [
        (format!("{run}; {run}"), 2),
        (format!("for range three {{ {run} }}"), 3),
        (
            format!(
                "two := []int{{1, 2}}; for range two {{ t.Run(\"\", func(u *testing.T) {{ for range three {{ u.Run(\"\", f) }} }}) }}; {run}"
            ),
            9,
        ),
        (format!("three := load(); for range three {{ {run} }}"), 0),
        (format!("two := []int{{1, 2}}; two = two[:1]; for range two {{ {run} }}"), 0),
        (format!("delete(three, 1); for range three {{ {run} }}"), 0),
        (format!("for range three {{ if x {{ continue }}; {run} }}; {run}"), 1),
        (format!("for range three {{ {run}; if x {{ break }} }}"), 0),
        (format!("{run}; if x {{ return }}; {run}"), 1),
        (format!("if x {{ {run} }}"), 0),
    ] {
        assert_eq!(one_test(&body, "var three = map[int]int{1: 1, 2: 2, 3: 3}").cases, cases, "{body}");
    }
}

fn conditions_are_named() {
    assert_eq!(base().test(TESTS, "TestAdd").condition, None);
    let skipping = one_test("need(t)", "func need(t *testing.T) { t.Skip() }");
    assert_eq!(skipping.condition.as_deref(), Some("unless it skips itself"));
    let project = Project::new("-- a_linux_test.go --\n//go:build slow\npackage m\nfunc TestA(t *testing.T) {}\n");
    assert_eq!(project.test("a_linux_test.go", "TestA").condition.as_deref(), Some("built with slow && linux"));
}

fn subjects_are_the_names_of_the_implementation() {
    assert_eq!(base().test(TESTS, "TestAdd").subjects, ["Add", "limit"]);
    assert_eq!(one_test("x := len(parse(helper())); _ = x", "func helper() int { return 1 }").subjects, ["parse"]);
}

fn config_moves_the_line_between_test_and_implementation() {
    let config = "[seal]\ntest-side = [\"p/p.go\"]\nimplementation = [\"kit\"]";
    let project = base().appending(".forge/config.toml", config);
    let later = project.clone().replacing("p/p.go", "a - b", "a + b").replacing("kit/kit.go", "Fail", "FailNow");
    assert_eq!(project.objections(&later, TESTS, "TestAdd"), ["support p/p.go func Add"; 2]);
}

fn a_dot_import_is_followed() {
    let project =
        base().replacing(TESTS, "\"example.com/kit\"", ". \"example.com/kit\"").replacing(TESTS, "kit.Same", "Same");
    let later = project.clone().replacing("kit/kit.go", "Fail", "Log");
    assert_eq!(project.objections(&later, TESTS, "TestAdd"), ["support kit/kit.go func Same"; 2]);
}

fn a_vendored_assertion_is_support_without_being_given_t() {
    let library = "vendor/github.com/stretchr/testify/assert/a.go";
    let project =
        base().appending(library, "package assert\ntype A struct{}\nfunc (*A) Equal(a, b any) { fail() }").appending(
            "vendor/github.com/stretchr/testify/suite/s.go",
            "package suite\nimport \"github.com/stretchr/testify/assert\"\ntype Suite struct{ *assert.A }",
        );
    let project =
        project.appending("vendor/github.com/stretchr/testify/mock/m.go", "package mock\nfunc init() { setUp() }");
    let importing =
        project.clone().appending("p/new_test.go", "package p\nimport \"github.com/stretchr/testify/mock\"");
    assert_eq!(project.objections(&importing, SUITE, "Sums.TestLocked"), [""; 0]);
    let later = project.clone().replacing(library, "fail()", "");
    assert_eq!(
        project.objections(&later, SUITE, "Sums.TestLocked"),
        vec![format!("support {library} func A.Equal"); 2]
    );
}

fn modules_are_found_and_tests_placed() {
    let (go, tree) = (stack::named("go").unwrap(), base().tree());
    let files = ["a/go.mod", "a/sub/go.mod", "a/sub/x_test.go", "a/testdata/go.mod", "a/tools/go.mod", "b/go.mod"];
    assert_eq!(go.detect(&tree, &files.map(str::to_owned)).unwrap(), ["a", "a/sub", "b"]);
    let claimed = [TESTS, "p/p.go", "kit/kit_test.go", "p/testdata/a_test.go", "forgeguard/guard_test.go"];
    assert_eq!(claimed.map(|file| go.claims(&tree, "", file).unwrap()), [true, false, false, false, false]);
    let wish = TestWish { slug: "on_windows", round: 2, dir: None, subject: Some("p/p.go") };
    assert_eq!(go.test_path(&tree, "", &wish).unwrap(), "p/adversarial_on_windows_r2_test.go");
    assert!(go.test_path(&tree, "", &TestWish { dir: Some("p/testdata"), ..wish }).is_err());
}
