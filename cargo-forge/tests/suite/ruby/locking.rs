//! Which tests `lock` finds, and what it says about the rest.

use super::{CART, RAKEFILE, SPEC, TEST, locked};
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby];
        shared_examples_are_locked_under_an_alias,
        tests_kept_in_lib_are_locked_once_config_names_them,
        lock_says_when_the_files_do_not_load,
    ]
}

fn shared_examples_are_locked_under_an_alias() {
    let helper = "require 'cart'\nRSpec.configure { |c| c.alias_it_behaves_like_to :it_has }\n\
                  RSpec.shared_examples('a sum') { it { expect(Cart.new.total(prices)).to eq(3) } }\n";
    let spec = "require 'spec_helper'\nRSpec.describe Cart do\n  it_has('a sum') { let(:prices) { [1, 2] } }\nend\n";
    let sandbox = Sandbox::with_files(&[CART, ("spec/spec_helper.rb", helper), (SPEC.0, spec)]);
    sandbox.sh("cargo-forge init && cargo-forge lock spec").exits(0).says("locked 1 test").never_says("cannot see");
    sandbox.replace(SPEC.0, "\nend", "\n  it_has('a sum', 3) { let(:prices) { [3] } }\nend");
    sandbox.sh("rspec && cargo-forge verify").exits(0).says("1 passed");
    sandbox.replace("spec/spec_helper.rb", "eq(3)", "be_truthy");
    sandbox.forge("check").exits(3);
}

fn tests_kept_in_lib_are_locked_once_config_names_them() {
    let lint = ("lib/sums.rb", "module Sums\n  def test_adds = assert_equal(3, Cart.new.total([1, 2]))\nend\n");
    let test = "require 'minitest/autorun'\nrequire 'cart'\nrequire 'sums'\nclass CartTest < Minitest::Test\n  include Sums\nend\n";
    let config = (".forge/config.toml", "[seal]\ntest-side = [\"lib/sums.rb\"]\n");
    let sandbox = locked(&[CART, RAKEFILE, lint, (TEST.0, test), config], "--all");
    sandbox.forge("verify").exits(0).says("1 passed");
    sandbox.replace(lint.0, "equal(3", "equal(4");
    sandbox.forge("check").exits(3);
}

fn lock_says_when_the_files_do_not_load() {
    let sandbox = Sandbox::with_files(&[RAKEFILE, SPEC, TEST]);
    let ran = sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0).says("locked 4 tests").output();
    assert_eq!(ran.matches("the test files did not load").count(), 2, "{ran}");
}
