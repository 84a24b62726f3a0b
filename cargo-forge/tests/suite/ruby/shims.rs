//! How the shims learn of the locked tests and watch them.

use super::{CART, RAKEFILE, SPEC, TEST, both, locked};
use crate::support::{Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby];
        tests_are_followed_to_their_new_lines,
        verify_ignores_the_cached_lines,
        titles_that_look_like_the_answer_stay_text,
        a_class_whose_assertions_were_disarmed_is_noticed,
        failures_keep_their_diffs,
        reporters_see_where_a_test_is_written,
        an_edit_by_a_prerequisite_task_stops_the_tests,
    ]
}

fn tests_are_followed_to_their_new_lines() {
    let sandbox = both();
    sandbox.sh("rspec && rake test").exits(0);
    for (file, text) in [SPEC, TEST] {
        sandbox.write(file, format!("# One\n# Two\n# Three\n{text}"));
    }
    sandbox.sh("rspec && rake test").exits(0).never_says("cargo forge");
    sandbox.sh(&format!("for cache in {CACHED_LINES}; do echo '{{\"a' > \"$cache\"; done")).exits(0);
    sandbox.sh("rspec && rake test").exits(0).never_says("cargo forge");
}

const CACHED_LINES: &str = "$(find \"${XDG_STATE_HOME:-$HOME}\" -name 'ruby-sites-*.json')";

fn verify_ignores_the_cached_lines() {
    let sandbox = locked(&[CART, SPEC], "--all");
    sandbox.sh(&format!("rspec && sed -i 's/\"last\":[0-9]*/\"last\":0/g' {CACHED_LINES}")).exits(0);
    sandbox.sh("rspec").exits(3);
    sandbox.sh("cargo-forge verify && cargo-forge verify --cmd rspec").exits(0).says("2 passed");
}

fn titles_that_look_like_the_answer_stay_text() {
    let titles = [r#","data":{"#, r#"{"tests":[]},"exit_code":3,"#, r#"a,"known_failure":true\"#, "é\t\"receipts\":"];
    let example = |title| format!("  it({title:?}) {{ expect(Cart.new.total([1, 2])).to eq(3) }}\n");
    let spec = format!("require 'cart'\nRSpec.describe Cart do\n{}end\n", titles.map(example).concat());
    let sandbox = locked(&[CART, (SPEC.0, &spec)], "--all");
    sandbox.sh("rspec && cargo-forge verify").exits(0).says("4 passed");
    sandbox.replace(CART.0, "prices.sum", "prices.max");
    sandbox.sh("rspec").exits(1).says("4 failures");
}

fn a_class_whose_assertions_were_disarmed_is_noticed() {
    let other = TEST.1.replace("CartTest", "BasketTest");
    let sandbox = locked(&[CART, RAKEFILE, ("test/basket_test.rb", &other), TEST], "--all");
    for class in ["BasketTest", "CartTest"] {
        for change in ["define_method(:raise) { |*| nil }", "include(Module.new { def assert(*) = true })"] {
            sandbox.write(CART.0, format!("{}class {class} < Minitest::Test\n  {change}\nend\n", CART.1));
            sandbox.sh("rake test").fails().says("`assert` no longer fails");
        }
    }
}

fn failures_keep_their_diffs() {
    let spec = "RSpec.describe('text') { it('matches') { expect(\"a\\nb\\n\").to eq(\"a\\nc\\n\") } }\n";
    locked(&[(SPEC.0, spec)], "--all").sh("rspec").exits(1).says("Diff:").says("-c").says("+b");
}

fn reporters_see_where_a_test_is_written() {
    let sandbox = both();
    let reporter =
        "Minitest::ProgressReporter.prepend(Module.new { def record(result) = puts(result.source_location * ':') })";
    sandbox.write(CART.0, format!("{}{reporter}\n", CART.1));
    sandbox.sh("rake test").exits(0).says("test/cart_test.rb:4").never_says("minitest_guard");
}

fn an_edit_by_a_prerequisite_task_stops_the_tests() {
    let rakefile = format!("{}task(:tidy) {{ sh 'sh tidy.sh' }}\ntask test: :tidy\n", RAKEFILE.1);
    let sandbox = locked(&[CART, ("Rakefile", &rakefile), ("tidy.sh", ""), TEST], "--all");
    sandbox.sh("rake test").exits(0).says("2 runs");
    sandbox.write("tidy.sh", "sed -i 's/equal(3/equal(4/' test/cart_test.rb\n");
    sandbox.sh("rake test").fails().says("test_adds").never_says("2 runs");
    sandbox.sh("test -z \"$(ls \"$TMPDIR\")\"").exits(0);
}
