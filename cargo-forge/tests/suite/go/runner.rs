//! The binary against the real go command.

use super::project::files;
use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::stack::{self, LockedTest, Outcome, Run, Session};
use cargo_forge::internals::tree::Tree;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Go];
        the_example_goes_from_red_to_green,
        the_guard_is_never_cached_and_runs_no_test_twice,
        without_the_binary_the_guard_fails_only_in_ci,
        init_is_idempotent_and_can_be_undone,
        every_kind_of_test_is_proved_and_conditions_are_honoured,
        a_users_own_command_gives_the_evidence,
        saved_go_flags_do_not_reach_verify,
        a_build_error_is_a_failure_and_not_tampering,
        a_crash_is_charged_to_its_own_test,
        the_implementation_may_not_redefine_what_tests_rely_on,
        support_may_move_within_its_package_but_not_change,
    ]
}

fn module(archive: &str) -> Sandbox {
    let sandbox = Sandbox::with_files(&files(archive));
    sandbox.write("go.mod", "module example.com/m\n\ngo 1.22\n");
    sandbox
}

fn locked(archive: &str, tests: &str) -> Sandbox {
    let sandbox = module(archive);
    sandbox.forge("init").exits(0);
    sandbox.forge(&format!("lock {tests}")).exits(0);
    sandbox
}

const COUNTING: &str = r#"-- m.go --
package m

func Two() int { return 2 }
-- m_test.go --
package m

import ("os"; "testing")

func TestTwo(t *testing.T) {
	log, _ := os.OpenFile(os.Getenv("HOME")+"/runs", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0600)
	log.WriteString("x")
	t.Run("value", func(t *testing.T) {
		if Two() != 2 { t.Fatal("not two") }
	})
}
"#;

fn the_example_goes_from_red_to_green() {
    let sandbox = Sandbox::copy_of("examples/go");
    sandbox.sh("cargo-forge init && cargo-forge lock wrap/wrap_test.go").exits(0);
    sandbox.forge("verify").exits(1).says("accented");
    sandbox.replace("wrap/wrap.go", "return len(text)", "return len([]rune(text))");
    sandbox.forge("verify").exits(0);
}

fn the_guard_is_never_cached_and_runs_no_test_twice() {
    let sandbox = locked(COUNTING, "m_test.go");
    sandbox.sh("go test ./...").exits(0);
    assert_eq!(sandbox.read("../home/runs"), "x");
    sandbox.sh("go test ./forgeguard").exits(0).never_says("cached");
    let unseen_edit = "cp -p m_test.go ../old && sed 's/!= 2/== 7/' ../old > m_test.go && touch -r ../old m_test.go";
    sandbox.sh(&format!("{unseen_edit} && go test ./forgeguard")).fails().says("TestTwo");
}

fn the_implementation_may_not_redefine_what_tests_rely_on() {
    let sandbox = locked(COUNTING, "m_test.go");
    for declaration in
        ["var (\n\tspare = 1\n\ttrue bool\n)", "const spare, false = 1, 0 == 0", "func  len(any) int { return 0 }"]
    {
        sandbox.write("more.go", format!("package m\n\n{declaration}\n"));
        sandbox.forge("verify").exits(3).says("more.go redefines");
    }
    sandbox.write("more.go", "package m\n\nvar flags = []bool{\n\ttrue,\n}\n\ntype buffer struct {\n\tlen int\n}\n");
    sandbox.forge("verify").exits(0);
}

fn without_the_binary_the_guard_fails_only_in_ci() {
    let sandbox = locked(COUNTING, "m_test.go");
    sandbox.sh("go test -c -o ../guard ./forgeguard").exits(0);
    sandbox.sh("PATH= ../guard -test.v").exits(0).says("locks were not checked");
    sandbox.sh("PATH= CI=1 ../guard").fails().says("locks were not checked");
}

fn init_is_idempotent_and_can_be_undone() {
    let sandbox = module(COUNTING);
    sandbox.forge("init").exits(0);
    sandbox.replace("forgeguard/guard_test.go", "package", "// Copyright.\npackage");
    let guard = sandbox.read("forgeguard/guard_test.go");
    sandbox.forge("init").exits(0);
    assert_eq!(sandbox.read("forgeguard/guard_test.go"), guard);
    sandbox.forge("init --remove").exits(0);
    assert_eq!(sandbox.sh("ls -A").stdout, "go.mod\nm.go\nm_test.go\n");
    sandbox.write("forgeguard/mine.go", "package forgeguard\n");
    sandbox.forge("init").exits(2).says("in the way");
}

/// The suite package stands in for testify's, and starts the methods as subtests in the same way.
const KINDS: &str = r#"-- testify/suite/suite.go --
package suite

import ("reflect"; "testing")

func Run(t *testing.T, suite any) {
	value := reflect.ValueOf(suite)
	for i := range value.NumMethod() {
		t.Run(value.Type().Method(i).Name, func(*testing.T) { value.Method(i).Call(nil) })
	}
}
-- a_test.go --
package m

import ("fmt"; "testing"; "example.com/m/testify/suite")

func TestParallel(t *testing.T) {
	for _, name := range []string{"a b", "a/b", "a b", ""} {
		t.Run(name, func(t *testing.T) { t.Parallel(); fmt.Print("no line break") })
	}
}
func TestSkips(t *testing.T) { t.Skip("never here") }
func TestExpectsAFailure(t *testing.T) {
	inner := testing.InternalTest{Name: t.Name() + "/inner", F: (*testing.T).Fail}
	if testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{inner}) { t.Fail() }
}
func FuzzSeeds(f *testing.F) { f.Add(1); f.Fuzz(func(*testing.T, int) {}) }
func Example() {
	fmt.Println(1)
	// Output: 1
}

type S struct{}
func TestS(t *testing.T) { suite.Run(t, new(S)) }
func (*S) TestLocked() {}
-- tagged_test.go --
//go:build slow

package m

import "testing"

func TestTagged(t *testing.T) { t.Fatal("the tagged test ran") }
-- unlocked_test.go --
package m

import "testing"

func TestParallelToo(t *testing.T) { t.Errorf("%d", "unlocked, and wrong to go vet") }
func (*S) TestUnlocked() { panic("unlocked") }
"#;

fn every_kind_of_test_is_proved_and_conditions_are_honoured() {
    let sandbox = locked(KINDS, "a_test.go tagged_test.go");
    sandbox.forge("verify").exits(0);
    sandbox.forge("verify --require-all").fails().says("TestTagged").says("TestSkips");
    let tagged = module(KINDS);
    tagged.write(".forge/config.toml", "[runner.go]\nargs = [\"-tags\", \"slow\"]\n");
    tagged.sh("cargo-forge init && cargo-forge lock tagged_test.go").exits(0);
    tagged.forge("verify").exits(1).says("the tagged test ran");
}

fn a_users_own_command_gives_the_evidence() {
    let sandbox = locked(COUNTING, "m_test.go");
    for command in ["go test $(go list .)", "go test -v .", "go test -json ."] {
        sandbox.forge(&format!("verify --cmd '{command}'")).exits(0);
    }
    sandbox.forge("verify --cmd 'go test -skip /value .'").exits(3).says("0 of its 1 subtests");
    sandbox.forge("verify --cmd true").exits(3);
    sandbox.replace("m.go", "return 2", "return 3");
    sandbox.forge("verify --cmd 'go test .'").exits(1).says("not two");
    sandbox.forge("verify --cmd 'go test . || true'").exits(3);
}

fn saved_go_flags_do_not_reach_verify() {
    let sandbox = locked(COUNTING, "m_test.go");
    sandbox.replace("m.go", "return 2", "return 3");
    sandbox.sh("go env -w GOFLAGS=-exec=true && go test .").exits(0);
    sandbox.forge("verify").exits(1).says("not two");
}

fn a_build_error_is_a_failure_and_not_tampering() {
    let sandbox = locked(COUNTING, "m_test.go");
    sandbox.replace("m.go", "return 2", "return missing");
    sandbox.forge("verify").exits(1).says("did not complete").says("undefined: missing");
}

fn a_crash_is_charged_to_its_own_test() {
    let sandbox = module(
        r#"-- m_test.go --
package m

import ("log"; "testing")

func TestWaits(t *testing.T) { t.Parallel() }
func TestPanics(t *testing.T) { t.Run("a", func(*testing.T) { panic("boom") }); t.Run("b", func(*testing.T) {}) }
func TestDies(t *testing.T) { log.Fatal("fatal") }
func TestPasses(t *testing.T) {}
"#,
    );
    let test = |(name, cases): (&str, u32)| LockedTest {
        id: name.to_owned(),
        file: "m_test.go".to_owned(),
        selector: name.to_owned(),
        cases,
        ..LockedTest::default()
    };
    let tests = [("TestWaits", 0), ("TestPanics", 2), ("TestDies", 0), ("TestPasses", 0)].map(test);
    let tree = Tree::open(&sandbox.root);
    let mut session =
        Session::new(&tree, Default::default(), "go", "", &tests, sandbox.outside().join("state")).unwrap();
    let tools = sandbox.sh("echo \"GOCACHE=$GOCACHE\"; echo \"HOME=$HOME\"; command -v go").stdout;
    session.runner.command = ["env"].into_iter().chain(tools.lines()).map(str::to_owned).collect();
    let go = stack::named("go").unwrap();

    let Run { receipts, broken, .. } = go.run(&session).unwrap();
    assert_eq!(broken, None);
    let said = |id: &str| receipts.iter().filter(|receipt| receipt.test == id).collect::<Vec<_>>();
    for (id, outcome, detail) in [
        ("TestWaits", Outcome::Passed, ""),
        ("TestPanics", Outcome::Failed, "boom"),
        ("TestDies", Outcome::Failed, "fatal"),
        ("TestPasses", Outcome::Passed, ""),
    ] {
        assert!(said(id).iter().all(|receipt| receipt.outcome == outcome), "{receipts:#?}");
        assert!(said(id).iter().any(|receipt| receipt.detail.contains(detail)), "{receipts:#?}");
    }
    assert_eq!(said("TestPanics").len(), 2);
    assert!(go.run_suite(&session).unwrap().failed.contains("example.com/m::TestPanics/a"));
    assert!(go.versions(&session).unwrap()[0].to_string().starts_with("Go 1."));
    session.tests = &tests[1..];
    assert_eq!(Vec::from_iter(go.uncovered(&session, None).unwrap().tests), ["m_test.go::TestWaits"]);
}

fn support_may_move_within_its_package_but_not_change() {
    let archive = r#"-- m_test.go --
package m

import "testing"

func TestTwo(t *testing.T) { if two() != 2 { t.Fail() } }
-- a_test.go --
package m

import "os"

func init() { os.Setenv("TZ", "UTC") }
func two() int { return 2 }
"#;
    let sandbox = locked(archive, "m_test.go");
    sandbox.sh("mv a_test.go b_test.go && cargo-forge check").exits(0);
    sandbox.sh("cp b_test.go c_test.go && cargo-forge check").exits(3).says("c_test.go");
    sandbox.sh("rm c_test.go && mv b_test.go b_plan9_test.go && cargo-forge check").exits(3).says("build constraint");
    sandbox.sh("sed 's/return 2/return 3/' b_plan9_test.go > b_test.go && rm b_plan9_test.go").exits(0);
    sandbox.forge("check").exits(3).says("func two").never_says("func init");
}
