# frozen_string_literal: true

# How cargo forge starts minitest: ruby load_tests.rb PLAN [OPTION...]
# PLAN is a folder. `prelude` is the test task's, `files` lists the tests, and `results`, if present, takes outcomes.
# With `names` present, the tests are only listed there.

plan = ARGV.shift
load File.join(plan, "prelude")
File.readlines(File.join(plan, "files"), chomp: true, encoding: Encoding.find("filesystem")).each do |file|
  require File.expand_path(file)
end
require "minitest/autorun"

if File.exist?(File.join(plan, "names"))
  Minitest.seed = 0 if Minitest.respond_to?(:seed=)
  names = Minitest::Runnable.runnables.flat_map { |klass| klass.runnable_methods.map { |name| "#{klass}##{name}".b } }
  File.binwrite(File.join(plan, "names"), names.join("\n"))
  exit! 0
end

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
