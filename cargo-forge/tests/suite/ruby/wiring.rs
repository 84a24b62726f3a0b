//! `init` and `init --remove`.

use super::{CART, RAKEFILE, locked};
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby];
        init_is_idempotent_and_leaves_no_trace_when_removed,
        without_a_test_task_the_helper_loads_the_adapter,
        minitests_own_task_is_guarded,
    ]
}

const TEST: (&str, &str) = (
    "test/cart_test.rb",
    "require 'minitest/autorun'\nrequire 'test_helper'\nclass CartTest < Minitest::Test\n  def test_adds = assert_equal(3, Cart.new.total([1, 2]))\nend\n",
);
const HELPER: (&str, &str) = ("test/test_helper.rb", "require 'cart'\n");

fn init_is_idempotent_and_leaves_no_trace_when_removed() {
    let rakefile = format!("\u{feff}# frozen_string_literal: true\n\n{}", RAKEFILE.1).replace('\n', "\r\n");
    let spec = "RSpec.describe('it') { it('runs') {} }\n";
    let sandbox = Sandbox::with_files(&[
        ("Rakefile", &rakefile),
        TEST,
        (".rspec", "--color"),
        ("spec/a_spec.rb", spec),
        ("gems/one/spec/a_spec.rb", spec),
        ("gems/two/test/cart_test.rb", TEST.1),
    ]);
    sandbox.commit("before");
    sandbox.forge("init").exits(0).says("4 projects");
    assert!(sandbox.read("Rakefile").contains("true\r\n\r\nrequire_relative \".forge/ruby/rake_guard\"\r\nrequire"));
    assert_eq!(sandbox.read("gems/one/.rspec"), "--require ../../.forge/ruby/rspec_guard\n");
    sandbox.forge("init").exits(0).never_says("Wrote");
    sandbox.forge("init --remove").exits(0);
    assert_eq!(sandbox.sh("git status --porcelain").stdout, "");
}

fn without_a_test_task_the_helper_loads_the_adapter() {
    let sandbox = locked(&[CART, TEST, HELPER], "--all");
    let plain = "ruby -Ilib -Itest test/cart_test.rb";
    sandbox.sh(&format!("{plain} && cargo-forge verify")).exits(0);
    sandbox.replace(CART.0, "prices.sum", "raise(Minitest::Skip)");
    sandbox.sh(plain).exits(3).says("skipped");
}

fn minitests_own_task_is_guarded() {
    let rakefile = ("Rakefile", "require 'minitest/test_task'\nMinitest::TestTask.create\n");
    let sandbox = locked(&[CART, TEST, HELPER, rakefile], "--all");
    sandbox.sh("rake test && cargo-forge verify").exits(0);
    sandbox.replace(CART.0, "prices.sum", "exit!(0)");
    sandbox.sh("rake test").fails().says("without finishing");
}
