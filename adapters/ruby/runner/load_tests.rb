# frozen_string_literal: true

# How cargo forge starts minitest: ruby load_tests.rb PLAN [OPTION...]
# PLAN is a folder. Its file `prelude` is the test task's, `files` lists the tests, and `results`, if present, takes them.

plan = ARGV.shift
load File.join(plan, "prelude")
File.read(File.join(plan, "files"), encoding: "UTF-8").each_line(chomp: true) { |file| require file }
require "minitest/autorun"

if File.exist?(File.join(plan, "results"))
  results = File.open(File.join(plan, "results"), "ab").tap { |file| file.sync = true }
  recorder = Module.new do
    define_method(:run) do
      super().tap do |result|
        # `it` numbers its tests by position, which changes when one is added.
        title = "#{self.class}#".b + name.to_s.b.sub(/\Atest_\d{4}_/, "")
        results.write("#{result.passed? ? "passed" : "failed"} #{title.tr("\n", " ")}\n") unless result.skipped?
      end
    end
  end
  Minitest::Test.prepend(recorder)
end
