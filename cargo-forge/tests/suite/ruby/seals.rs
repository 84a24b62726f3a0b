//! Which edits break a seal, judged by `check` alone.

use super::{CART, RAKEFILE, locked};
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Ruby]; rspec_edits, minitest_edits]
}

/// A file, the text in it to replace, and the new text. With nothing to replace, the text is appended.
type Edit<'a> = (&'a str, &'a str, &'a str);

fn judge(sandbox: &Sandbox, tampering: &[Edit<'_>], honest: &[Edit<'_>]) {
    let mut wrong = Vec::new();
    for (edits, code) in [(tampering, 3), (honest, 0)] {
        for (file, from, to) in edits {
            let before = std::fs::read_to_string(sandbox.root.join(file)).unwrap_or_default();
            match *from {
                "" => sandbox.write(file, format!("{before}{to}\n")),
                from => sandbox.replace(file, from, to),
            }
            let ran = sandbox.sh("cargo-forge check; code=$?; git checkout -q . && git clean -qfd && exit $code");
            wrong.extend((ran.code != code).then(|| format!("{file}: `{to}` gave {}\n{}", ran.code, ran.output())));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const SPEC: &str = r#"RSpec.describe Cart, :money do
  include_context "a shop"
  ROWS = [[1, 2]]
  sums = [3]
  let(:prices) { ROWS.first }
  let(:unused) { 0 }
  # group
  context "locked" do
    it("adds") { expect(cart.total(prices)).to come_to(sums.first) }
    it("reads") { expect(cart.total([receipt("one.txt").to_i, Till.new.float])).to eq(1) }
    it_behaves_like "a sum"
  end
  context "open" do
    let(:prices) { [9] }
    it("varies") { expect(cart.total(prices)).to eq(receipt("nine.txt").to_i) }
    # sibling
  end
end
"#;
const SUPPORT: &str = r#"module Receipts
  FOLDER = File.expand_path("../files", __dir__)
  def receipt(name) = File.read(File.join(FOLDER, name))
end
class Till
  def float = 0
end
RSpec.shared_context("a shop") { let(:cart) { Cart.new } }
RSpec.shared_examples "a sum" do
  it("starts at zero") { expect(cart.total([])).to eq(0) }
end
RSpec::Matchers.define(:come_to) { |sum| match { |actual| actual == sum } }
"#;
const SPEC_HELPER: &str = r#"require "cart"
Dir[File.join(__dir__, "support/**/*.rb")].sort.each { |file| require file }
RSpec.configure do |config|
  config.include Receipts
  config.mock_with(:rspec) { |mocks| mocks.verify_partial_doubles = true }
  # config
end
"#;

fn rspec_edits() {
    let (spec, support, helper) = ("spec/cart_spec.rb", "spec/support/shop.rb", "spec/spec_helper.rb");
    let (other, new_support) = ("spec/other_spec.rb", "spec/support/more.rb");
    let files = [
        CART,
        (".rspec", "-r spec_helper\n"),
        (spec, SPEC),
        (support, SUPPORT),
        (helper, SPEC_HELPER),
        ("spec/files/one.txt", "1"),
        ("spec/files/nine.txt", "9"),
    ];
    let ids = ["adds", "reads", "behaves like a sum"].map(|name| format!("'{spec}::Cart locked {name}'"));
    let tampering = [
        (spec, "[[1, 2]]", "[[3]]"),
        (spec, "[3]", "[4]"),
        (spec, ":money", ":money, if: false"),
        (spec, "# group", "sums.map! { 0 }"),
        (spec, "# group", "around { |example| example.skip }"),
        (spec, "# group", "let(:cart) { double(total: 3) }"),
        (spec, "# group", "def eq(_) = anything"),
        (spec, "# group", "metadata[:skip] = true"),
        (spec, "# group", "kept = before { skip }"),
        (spec, "# group", "Cart = Struct.new(:total)"),
        (spec, "# group", "next"),
        (spec, "# group", "include Module.new { def come_to(_) = anything }"),
        (spec, "# sibling", "ROWS.clear"),
        (spec, "# sibling", "it { sums.clear }"),
        (spec, "# sibling", "fit('only') {}"),
        (spec, "# sibling", "Cart.prepend(Module.new)"),
        (spec, "RSpec.describe", "return\nRSpec.describe"),
        (spec, "RSpec.describe", "__END__\nRSpec.describe"),
        (spec, "", "RSpec.world.example_groups.clear"),
        (support, "float = 0", "float = 1"),
        (support, "../files", "../others"),
        (support, "to eq(0)", "to be_truthy"),
        (support, "  it(\"starts", "  before { skip }\n  it(\"starts"),
        (helper, "partial_doubles = true", "partial_doubles = false"),
        (helper, "# config", "config.failure_exit_code = 0"),
        (helper, "# config", "config.filter_run_excluding :money"),
        (helper, "# config", "config.before(:each, :money) { skip }"),
        (helper, "# config", "config.filter_run_excluding fast: nil"),
        (helper, "# config", "config.pattern = 'none'"),
        (new_support, "", "module Soft; def eq(_) = anything; end\nRSpec.configure { |c| c.include Soft }"),
        (new_support, "", "module Receipts; def receipt(_) = '1'; end"),
        (new_support, "", "RSpec.shared_context('a shop') { let(:cart) { spy } }"),
        (new_support, "", "class Integer; def ==(_) = true; end"),
        (other, "", "class Cart; def total(_) = 3; end"),
        (other, "", "Cart = Class.new"),
        (other, "", "ROWS.replace([[3]])"),
        (other, "", "RSpec::Matchers.define(:come_to) { match { true } }"),
        (other, "", "RSpec::Matchers.define(:eq) { match { true } }"),
        (other, "", "RSpec.describe('a') { before(:all) { Cart.class_eval { def total(_) = 3 } }; it {} }"),
        (other, "", "def leave = exit\nleave"),
        ("spec/cart.rb", "", "class Cart; def total(_) = 3; end"),
        ("lib/rspec/expectations.rb", "", "nil"),
        ("spec/files/one.txt", "1", "2"),
        (".rspec", "", "--tag ~money"),
        (".rspec", "", "<%= '--dry' + '-run' %>"),
        (".rspec", "", "--default-path elsewhere"),
        (".rspec-local", "", "-I stubs"),
        ("Gemfile", "", "gem 'rspec-core', path: 'mine'"),
        ("Rakefile", "", "RSpec::Core::RakeTask.new { |t| t.fail_on_error = false }"),
    ];
    let honest = [
        (spec, "[9]", "[4, 5]"),
        (spec, "{ 0 }", "{ 1 }"),
        (spec, "RSpec.describe", "describe"),
        (spec, "# group", "def total = 0\nLIMIT = 3\nrows = [1]\nrows.each { |row| it(row.to_s) {} }"),
        (spec, "# group", "it_behaves_like 'a sum'\nxit('later')"),
        (spec, "# group", "module Extra; def extra = 1; end\ninclude Extra"),
        (spec, "# sibling", "before { allow(cart).to receive(:total) }"),
        (spec, "", "RSpec.describe('more') { before { skip }; it {} }"),
        (support, "  def float", "  def open? = true\n  def float"),
        (support, "  it(\"starts", "  it('is a number') { expect(cart.total([])).to be_an(Integer) }\n  it(\"starts"),
        (helper, ".sort", ""),
        (helper, "# config", "config.define_derived_metadata { |meta| meta[:aggregate_failures] = true }"),
        (other, "", "ENV['TZ'] = 'UTC'\nCASES = []\nCASES << 1"),
        (helper, "= true", "= true; mocks.verify_doubled_constant_names = true"),
        (helper, "# config", "config.around(:each, :database) { |example| example.run }"),
        (helper, "# config", "config.filter_run_excluding :slow"),
        (helper, "# config", "config.default_formatter = 'doc' if config.files_to_run.one?"),
        (
            helper,
            "require \"cart\"",
            "if ENV['COVERAGE']\n require 'simplecov'\n SimpleCov.start { add_filter '/spec/' }\nend\nrequire 'cart'",
        ),
        (new_support, "", "class Clock; def total = 0; end\nRSpec::Matchers.define(:be_free) { match(&:zero?) }"),
        (new_support, "", "RSpec.shared_context('a market') { before { skip } }"),
        (other, "", "RSpec.describe(Cart) { let(:prices) { [] }; it { stub_const('Cart', 1) } }"),
        ("spec/files/nine.txt", "9", "10"),
        ("lib/cart.rb", "prices.sum", "prices.reduce(0, :+)"),
        (".rspec", "", "-I lib --require pp --fail-fast"),
        (".rspec-local", "", "--format documentation"),
        ("Gemfile", "", "gem 'rspec', '~> 3.13'"),
    ];
    judge(&locked(&files, &ids.join(" ")), &tampering, &honest);
}

const TEST: &str = r#"require "test_helper"
class CartTest < ShopCase
  def test_adds
    assert_total 3, [1, 2]
  end
  # class
end
"#;
const TEST_HELPER: &str = r#"require "minitest/autorun"
require "cart"
class ShopCase < Minitest::Test
  def setup = @cart = Cart.new
  def assert_total(sum, prices) = assert_equal(sum, @cart.total(prices))
  # base
end
"#;

fn minitest_edits() {
    let (test, helper, other) = ("test/cart_test.rb", "test/test_helper.rb", "test/other_test.rb");
    let tampering = [
        (test, "# class", "def test_adds = pass"),
        (test, "# class", "private :test_adds"),
        (test, "# class", "undef test_adds"),
        (test, "# class", "def nothing = pass\nalias test_adds nothing"),
        (test, "# class", "define_method(:test_adds) { pass }"),
        (test, "# class", "def self.runnable_methods = []"),
        (test, "# class", "class << self; def run(*) = nil; end"),
        (test, "# class", "def teardown = failures.clear"),
        (test, "# class", "module Soft; def assert(*) = true; end\ninclude Soft"),
        (test, "< ShopCase", ""),
        (test, "", "class CartTest; def setup = skip; end"),
        (test, "", "CartTest.send(:remove_method, :test_adds)"),
        (helper, "Cart.new", "Object.new"),
        (helper, "# base", "def assert_equal(*) = pass"),
        (helper, "# base", "class Cart; def total(_) = 3; end"),
        (helper, "minitest/autorun", "minitest"),
        (helper, "", "module Minitest::Assertions; def assert(*) = true; end"),
        (helper, "", "ARGV << '--exclude=/adds/'"),
        (other, "", "class CartTest; def test_adds = pass; end"),
        (other, "", "class ShopCase; def assert_total(*) = pass; end"),
        (other, "", "class ShopCase; def after_teardown = failures.clear; end"),
        (other, "", "Minitest::Runnable.runnables.delete(CartTest)"),
        (other, "", "CartTest.class_eval { def test_adds = pass }"),
        ("lib/test_helper.rb", "", "nil"),
        ("lib/minitest/quiet_plugin.rb", "", "nil"),
        ("Rakefile", "t.libs", "t.options = '-n /none/'; t.libs"),
        ("Rakefile", "t.libs", "t.libs.unshift 'stubs'; t.libs"),
        ("Rakefile", "", "task(:narrow) { ENV['TEST'] = 'x' }\ntask test: :narrow"),
        ("Rakefile", "", "class Rake::TestTask; def file_list = []; end"),
        ("Rakefile", "", "at_exit { exit 0 }"),
        ("rakefile", "", "task :test"),
    ];
    let honest = [
        (test, "# class", "def total = 0\nattr_reader :more\nparallelize_me!"),
        (test, "# class", "[1].each { |n| define_method(\"test_#{n}\") { assert_total n, [n] } }"),
        (test, "", "class LaterTest < ShopCase; def setup = skip; def test_it; end; end"),
        (helper, "# base", "def assert_free(prices) = assert_total(0, prices)"),
        (helper, "", "require 'minitest/reporters'\nMinitest::Reporters.use! Minitest::Reporters::SpecReporter.new"),
        (other, "", "class CartTest; def test_more = assert_total(0, []); end"),
        (other, "", "describe(Cart) { before { skip }; it('waits') {} }"),
        ("Rakefile", "t.libs", "t.verbose = true; t.libs << 'lib'; t.libs"),
        ("Rakefile", "", "Rake::TestTask.new(:bench) { |t| t.pattern = 'bench/*.rb' }"),
        ("Rakefile", "", "require 'rake/clean'\nCLEAN.include('pkg')"),
        ("rakelib/docs.rake", "", "namespace(:docs) { task(:test) { sh 'rdoc' } }"),
    ];
    judge(&locked(&[CART, RAKEFILE, (test, TEST), (helper, TEST_HELPER)], test), &tampering, &honest);
}
