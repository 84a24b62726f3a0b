//! What the Ruby shims and `verify` add to a run of 1,000 tests.

use crate::support::{Sandbox, Tool};
use crate::table::{Job, Table};

const CODE: &str = "module Shop\n  def self.total(prices, percent) = prices.sum * (100 - percent) / 100\nend\n";
const RAKEFILE: &str = "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n";

fn rspec_project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[("lib/shop.rb", CODE)]);
    for file in 0..100 {
        let test = |at: usize| format!("  it('halves {at}') {{ expect(Shop.total([{at}, {at}], 50)).to eq({at}) }}\n");
        let tests: String = (0..10).map(test).collect();
        sandbox.write(
            &format!("spec/basket_{file}_spec.rb"),
            format!("require 'shop'\nRSpec.describe 'basket {file}' do\n{tests}end\n"),
        );
    }
    sandbox
}

fn minitest_project() -> Sandbox {
    let sandbox = Sandbox::with_files(&[("lib/shop.rb", CODE), ("Rakefile", RAKEFILE)]);
    for file in 0..100 {
        let test = |at: usize| format!("  def test_halves_{at} = assert_equal({at}, Shop.total([{at}, {at}], 50))\n");
        let tests: String = (0..10).map(test).collect();
        let text = format!(
            "require 'minitest/autorun'\nrequire 'shop'\nclass Basket{file}Test < Minitest::Test\n{tests}end\n"
        );
        sandbox.write(&format!("test/basket_{file}_test.rb"), text);
    }
    sandbox
}

pub fn measure(table: &mut Table) {
    if !Tool::Ruby.is_installed() {
        return table.skip("Ruby", "run scripts/tools/ruby.sh");
    }
    for (command, project) in [("rspec", rspec_project as fn() -> Sandbox), ("rake test", minitest_project)] {
        let (bare, guarded) = (project(), project());
        guarded.sh("cargo-forge init && cargo-forge lock --all").exits(0);
        guarded.commit("locked");
        let plain = Job::new(&bare, command);
        let name = format!("`{command}`, 1,000 locked tests, with the shim / without");
        table.time_shim(&name, Job::new(&guarded, command), plain);
        let name = format!("`verify`, the same, warm / plain `{command}`");
        table.time(&name, 11, Job::new(&guarded, "cargo-forge verify"), plain, |base| 1.15 * base + 100.0);
    }
}
