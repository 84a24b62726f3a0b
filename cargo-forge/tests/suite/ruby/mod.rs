mod engine;
mod runs;
mod seals;
mod wiring;

use crate::support::Sandbox;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [engine::trials(), runs::trials(), seals::trials(), wiring::trials()].into_iter().flatten().collect()
}

const CART: (&str, &str) = ("lib/cart.rb", "class Cart\n  def total(prices) = prices.sum\nend\n");
const RAKEFILE: (&str, &str) = (
    "Rakefile",
    "require \"rake/testtask\"\nRake::TestTask.new { |t| t.libs << \"test\"; t.pattern = \"test/*_test.rb\" }\n",
);

/// A committed project in which the tests that `lock` names are locked.
fn locked(files: &[(&str, &str)], lock: &str) -> Sandbox {
    let sandbox = Sandbox::with_files(files);
    sandbox.forge("init").exits(0);
    sandbox.forge(&format!("lock {lock}")).exits(0);
    sandbox.commit("locked");
    sandbox
}
