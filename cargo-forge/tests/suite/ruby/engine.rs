//! What the proof gate and the loop ask of the two stacks.

use super::{CART, RAKEFILE, locked};
use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::config::Config;
use cargo_forge::internals::process::Ending;
use cargo_forge::internals::stack::{self, LockedTest, Outcome, Session, TestWish};
use cargo_forge::internals::tree::Tree;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby]; subjects_are_what_a_test_really_calls, new_tests_get_a_place_subjects_and_a_result, failures_are_told_from_mistakes_and_can_be_accepted]
}

const SPEC: &str = r#"require "cart"
RSpec.describe Cart do
  it("adds") { expect(Cart.new.total([1])).to eq(1) }
  it("fails") { expect(Cart.new.total([1])).to eq(2) }
  it("misspells") { Cart.new.totl }
  it("raises") { Cart.new.total(1) }
end
"#;
const TEST: &str = r#"require "minitest/autorun"
require "cart"
describe Cart do
  it("adds") { assert_equal 1, Cart.new.total([1]) }
  it("fails") { assert_equal 2, Cart.new.total([1]) }
  it("misspells") { Cart.new.totl }
  it("raises") { Cart.new.total(1) }
end
"#;
const FILES: [(&str, &str); 2] = [("rspec", "spec/cart_spec.rb"), ("minitest", "test/cart_test.rb")];

fn project() -> (Sandbox, Tree) {
    let sandbox = locked(&[CART, RAKEFILE, (FILES[0].1, SPEC), (FILES[1].1, TEST)], "--all");
    let tree = Tree::open(&sandbox.root);
    (sandbox, tree)
}

fn session<'a>(tree: &'a Tree, stack: &str, tests: &'a [LockedTest]) -> Session<'a> {
    let cache = tree.root().with_file_name("cache");
    let mut session = Session::new(tree, Config::load(tree).unwrap(), stack, "", tests, cache).unwrap();
    // The session would offer this test program to the shim as the binary.
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_cargo-forge")).parent().unwrap();
    let path = format!("PATH={}:{}", folder.display(), std::env::var("PATH").unwrap());
    let state = format!("XDG_STATE_HOME={}", tree.root().with_file_name("state").display());
    session.runner.command = vec!["env".into(), path, state, if stack == "rspec" { "rspec" } else { "ruby" }.into()];
    session
}

fn new_tests_get_a_place_subjects_and_a_result() {
    let (_sandbox, tree) = project();
    let wish = TestWish { slug: "empty", round: 2, dir: None, subject: None };
    let expected =
        [("spec/adversarial/empty_r2_spec.rb", "spec/cart_spec.rb::Cart adds"), ("test/empty_r2_test.rb", "Cart#adds")];
    for ((name, file), (place, passing)) in FILES.into_iter().zip(expected) {
        let stack = stack::named(name).unwrap();
        assert_eq!(stack.test_path(&tree, "", &wish).unwrap(), place);
        assert!(stack.test_path(&tree, "", &TestWish { dir: Some("docs"), ..wish }).is_err());
        assert_eq!(
            stack.language(&tree, "").unwrap().seal_file(&tree, file).unwrap().tests[0].subjects,
            ["Cart", "total"]
        );
        let session = session(&tree, name, &[]);
        let suite = stack.run_suite(&session).unwrap();
        assert_eq!(
            (Vec::from_iter(suite.passed), suite.failed.len(), suite.broken),
            (vec![passing.to_owned()], 3, None)
        );
        assert!(stack.versions(&session).unwrap()[0].to_string().starts_with(name));
    }
}

fn failures_are_told_from_mistakes_and_can_be_accepted() {
    let (_sandbox, tree) = project();
    for (name, file) in FILES {
        let tests = ["fails", "misspells", "raises"].map(|title| LockedTest {
            id: title.to_owned(),
            file: file.to_owned(),
            name: format!("Cart {title}"),
            known_failure: true,
            ..LockedTest::default()
        });
        let mut run = stack::named(name).unwrap().run(&session(&tree, name, &tests)).unwrap();
        run.receipts.sort_by(|a, b| a.test.cmp(&b.test));
        let outcomes: Vec<Outcome> = run.receipts.iter().map(|receipt| receipt.outcome).collect();
        assert_eq!(outcomes, [Outcome::Failed, Outcome::Errored, Outcome::Failed], "{}", run.log);
        assert!(run.receipts[2].detail.contains("at lib/cart.rb:2"), "{}", run.receipts[2].detail);
        assert_eq!(run.ending, Ending::Exited(0), "{}", run.log);
    }
}

fn subjects_are_what_a_test_really_calls() {
    let spec = r#"RSpec.describe Cart do
  let(:prices) { [1] }
  it { expect(total(prices)).to be_positive }
  it { expect(described_class.new.total(prices)).to eq(1) }
  it { expect(subject.total(prices)).to eq(1) }
  it { expect(instance_double(Cart, total: 1).total(prices)).to eq(1) }
  it { expect(prices.first).to eq(2) }
end
"#;
    let sandbox = Sandbox::with_files(&[CART, (FILES[0].1, spec)]);
    let tree = Tree::open(&sandbox.root);
    let seal = stack::named("rspec").unwrap().language(&tree, "").unwrap().seal_file(&tree, FILES[0].1).unwrap();
    let subjects: Vec<String> = seal.tests.iter().map(|test| test.subjects.join(" ")).collect();
    assert_eq!(subjects, ["total", "Cart total", "Cart total", "", ""]);
}
