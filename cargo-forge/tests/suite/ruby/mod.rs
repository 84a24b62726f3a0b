mod engine;
mod locking;
mod runs;
mod seals;
mod shims;
mod wiring;

use crate::support::Sandbox;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [engine::trials(), locking::trials(), runs::trials(), seals::trials(), shims::trials(), wiring::trials()]
        .into_iter()
        .flatten()
        .collect()
}

const CART: (&str, &str) = ("lib/cart.rb", "class Cart\n  def total(prices) = prices.sum\nend\n");
const RAKEFILE: (&str, &str) = (
    "Rakefile",
    "require \"rake/testtask\"\nRake::TestTask.new { |t| t.libs << \"test\"; t.pattern = \"test/*_test.rb\" }\n",
);
const SPEC: (&str, &str) = (
    "spec/cart_spec.rb",
    "require 'cart'\nRSpec.describe Cart do\n  it('adds') { expect(subject.total([1, 2])).to eq(3) }\n  \
     it('is empty') { expect(subject.total([])).to eq(0) }\nend\n",
);
const TEST: (&str, &str) = (
    "test/cart_test.rb",
    "require 'minitest/autorun'\nrequire 'cart'\nclass CartTest < Minitest::Test\n  \
     def test_adds = assert_equal(3, Cart.new.total([1, 2]))\n  def test_empty = assert_equal(0, Cart.new.total([]))\nend\n",
);

/// A project with both runners, and two locked tests for each.
fn both() -> Sandbox {
    locked(&[CART, RAKEFILE, SPEC, TEST], "--all")
}

/// A committed project in which the tests that `lock` names are locked.
fn locked(files: &[(&str, &str)], lock: &str) -> Sandbox {
    let sandbox = Sandbox::with_files(files);
    sandbox.forge("init").exits(0);
    sandbox.forge(&format!("lock {lock}")).exits(0);
    sandbox.commit("locked");
    sandbox
}
