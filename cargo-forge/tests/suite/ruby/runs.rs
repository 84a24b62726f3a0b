//! Receipts, under `verify` and under the plain commands.

use super::{CART, RAKEFILE, SPEC, TEST, both, locked};
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby];
        rspec_tests_of_every_shape_show_receipts,
        minitest_tests_of_every_shape_show_receipts,
        a_subset_picked_by_hand_stays_green,
        verify_runs_only_locked_tests_and_ignores_personal_options,
        a_syntax_error_in_the_code_is_an_ordinary_failure,
        sealed_conditions_excuse_a_test,
        latin_1_and_non_ascii_names_work,
        both_runners_work_under_bundler,
        without_the_binary_tests_run_except_in_ci,
        the_example_follows_its_readme,
    ]
}

fn rspec_tests_of_every_shape_show_receipts() {
    let spec = r#"require "cart"
RSpec.shared_examples("a sum") { |sum| it { is_expected.to eq(sum) } }
RSpec.describe Cart do
  def self.it_totals(sum, prices) = it("totals #{sum}") { expect(Cart.new.total(prices)).to eq(sum) }
  subject { Cart.new.total([1, 2]) }
  it { is_expected.to eq(3) }
  it("twice") { is_expected.to be > 2 }
  it("twice") { is_expected.to eq(3) }
  it "gathers", :aggregate_failures do
    is_expected.to eq(3)
  end
  it_behaves_like "a sum", 3
  context("inline") { include_examples "a sum", 3 }
  it_totals 5, [2, 3]
  [1, 2].each { |n| describe(n.to_s) { specify { expect(Cart.new.total([n, n])).to eq(2 * n) } } }
end
"#;
    let sandbox = locked(&[CART, ("spec/cart_spec.rb", spec)], "--all");
    sandbox.forge("verify").exits(0).says("8 passed");
    sandbox.replace(CART.0, "prices.sum", "prices.max");
    sandbox.forge("verify").exits(1).says("8 failed").says("expected: 3").says("spec/cart_spec.rb:6");
}

fn minitest_tests_of_every_shape_show_receipts() {
    let test = r#"require "minitest/autorun"
require "cart"
module Sums
  def test_lent = assert_equal(3, Cart.new.total([1, 2]))
end
class CartTest < Minitest::Test
  parallelize_me!
  include Sums
  [1, 2].each { |n| define_method("test_row_#{n}") { assert_equal 2 * n, Cart.new.total([n, n]) } }
end
class OtherCartTest < CartTest
end
describe Cart do
  let(:cart) { Cart.new }
  describe("nested") { it("adds") { _(cart.total([1, 2])).must_equal 3 } }
end
"#;
    let sandbox = locked(&[CART, RAKEFILE, ("test/cart_test.rb", test)], "--all");
    sandbox.forge("verify").exits(0).says("4 passed");
    sandbox.sh("rake test").exits(0).says("7 runs").never_says("warning");
    sandbox.replace(CART.0, "prices.sum", "prices.max");
    sandbox.forge("verify").exits(1).says("4 failed");
}

fn a_subset_picked_by_hand_stays_green() {
    let sandbox = both();
    sandbox.write("spec/other_spec.rb", "RSpec.describe('other') { it('runs') {} }\n");
    for command in [
        "rspec spec/other_spec.rb",
        "rspec spec/cart_spec.rb:3",
        "rspec -e adds",
        "rspec --dry-run",
        "rake test TESTOPTS=-n=/adds/",
        "rake -T",
    ] {
        sandbox.sh(command).exits(0).never_says("cargo forge");
    }
    sandbox.sh("test -z \"$(ls \"$TMPDIR\")\"").exits(0);
}

fn verify_runs_only_locked_tests_and_ignores_personal_options() {
    let sandbox = both();
    sandbox.replace(SPEC.0, "\nend", "\n  it('is new') { exit!(1) }\nend");
    sandbox.replace(TEST.0, "\nend", "\n  def test_new = exit!(1)\nend");
    sandbox
        .sh("echo --dry-run > ~/.rspec; SPEC_OPTS='-e none' TESTOPTS=-n=none cargo-forge verify")
        .exits(0)
        .says("4 passed");
    sandbox.sh("rspec").fails().says("its body never ran");
}

fn a_syntax_error_in_the_code_is_an_ordinary_failure() {
    let sandbox = both();
    sandbox.write(CART.0, "class Cart\n");
    sandbox.forge("verify").exits(1).says("did not load").says("syntax error");
    sandbox.write(CART.0, "class Cart\n  def total(prices) = prices.empty? ? 0 : abort('no')\nend\n");
    sandbox.forge("verify").exits(1).says("before the last test");
}

fn sealed_conditions_excuse_a_test() {
    let spec = "RSpec.configure { |c| c.filter_run_excluding :slow }\nRSpec.describe 'it' do\n  it('runs') {}\n  it('is slow', :slow) {}\n  \
                it('skips') { skip }\n  if RUBY_PLATFORM == 'java'\n    it('needs a JVM') {}\n  end\nend\n";
    let sandbox = locked(&[("spec/a_spec.rb", spec)], "--all");
    sandbox.sh("rspec").exits(0);
    sandbox.forge("verify").exits(0).says("1 passed, 3 not run here");
    sandbox.forge("verify --require-all").exits(1);
}

fn latin_1_and_non_ascii_names_work() {
    let sandbox = Sandbox::with_files(&[("été ü/Rakefile", RAKEFILE.1)]);
    let spec = b"# encoding: iso-8859-1\r\nRSpec.describe 'caf\xe9' do\r\n  %w[\xe9 \xe8].each { |e| it(e) { expect(e.bytesize).to eq(1) } }\r\nend\r\n";
    sandbox.write("spec/cafe_spec.rb", spec);
    sandbox.write(
        "été ü/test/größe_test.rb",
        "\u{feff}require 'minitest/autorun'\nclass GrößeTest < Minitest::Test\n  def test_größe = pass\nend\n",
    );
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0).says("café").says("GrößeTest test_größe");
    sandbox.sh("cargo-forge verify && rspec && cd 'été ü' && rake test").exits(0).says("2 passed");
    // rake's own loader refuses such a path in this locale.
    sandbox.sh("export LANG=C; cargo-forge verify && rspec").exits(0).says("2 passed");
    sandbox.sh("LC_ALL=C sed -i 's/\\xe8/\\xea/' spec/*.rb && cargo-forge check").exits(3);
}

fn both_runners_work_under_bundler() {
    let sandbox = both();
    sandbox.write("Gemfile", "gem 'rspec'\ngem 'minitest'\ngem 'rake'\n");
    sandbox.replace(CART.0, "class", "raise 'no bundle' unless ENV['BUNDLE_GEMFILE']\nclass");
    sandbox.sh("bundle install --local && cargo-forge verify && bundle exec rspec && bundle exec rake test").exits(0);
    sandbox.replace(CART.0, "prices.sum", "exit!(0)");
    for command in ["bundle exec rspec", "bundle exec rake test"] {
        sandbox.sh(command).fails().says("without finishing");
    }
}

fn without_the_binary_tests_run_except_in_ci() {
    let sandbox = both();
    for command in ["rspec", "rake test"] {
        let command = format!("PATH=$(dirname \"$(command -v ruby)\") {command}");
        assert_eq!(sandbox.sh(&command).exits(0).output().matches("locks were not checked").count(), 1);
        sandbox.sh(&format!("CI=1 {command}")).fails().says("locks were not checked");
    }
}

fn the_example_follows_its_readme() {
    let sandbox = Sandbox::copy_of("examples/rspec");
    sandbox.sh("cargo-forge init && cargo-forge lock spec/bill_spec.rb && cargo-forge verify").exits(1);
    sandbox.replace("spec/bill_spec.rb", "it \"loses", "xit \"loses");
    sandbox.sh("rspec").exits(3);
    sandbox.forge("verify").exits(3);
    sandbox.forge("restore").exits(0);
    sandbox.replace("lib/bill.rb", "{ share }", "{ |index| index < cents % people ? share + 1 : share }");
    sandbox.sh("cargo-forge verify && rspec").exits(0);
}
