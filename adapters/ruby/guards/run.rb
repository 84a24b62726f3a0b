# frozen_string_literal: true

require_relative "binary"
require_relative "failure"
require_relative "locks"
require_relative "receipts"

# Ties test runs to the locks of `cargo forge`. `cargo forge init` writes these files, and they are sealed.
module CargoForge
  KNOWN_FAILURE = "a known failure, accepted in cargo forge"

  # One run of one test, and the locks that it counts for.
  Case = Struct.new(:locks, :name, :body) do
    # Runs the test's own code, and notes how far it got.
    def watch
      self.body = :started
      value = yield
      self.body = :returned
      value
    end

    def known_failure?
      locks.all?(&:known_failure)
    end
  end

  # `exit!` and `exec` skip every at_exit hook, so they get the verdict first.
  module Exits
    def exit!(status = false) # rubocop:disable Style/OptionalBooleanParameter
      super(CargoForge.run.conclude([true, 0].include?(status)) || status)
    end

    def exec(*)
      verdict = CargoForge.run.conclude(true)
      verdict ? exit!(verdict) : super
    end
    ruby2_keywords :exec if respond_to?(:ruby2_keywords, true)
  end

  class << self
    # @return [Run, nil]
    attr_reader :run

    # Checks the seals, and starts to gather evidence if there are locked tests.
    # @return [Run, nil]
    def start(stack)
      binary = Binary.new(stack)
      answer = binary.start or return
      return binary.discard(answer) if answer.include?('"tests":[]')

      @run = Run.new(binary, answer)
      [Kernel, Process].each { |owner| owner.singleton_class.prepend(Exits) }
      Object.include(Exits.dup.tap { |copy| copy.send(:private, :exit!, :exec) })
      @run
    end
  end

  # The evidence of one process. It writes down what it is told; the binary judges.
  class Run
    # @return [Boolean] the user picked no subset, so every locked test is due
    attr_writer :whole
    # @return [String, nil] under `verify`, "locked" to leave out other tests, or "list" to name them and stop
    attr_reader :mode
    # @return [Locks]
    attr_reader :locks

    def initialize(binary, answer)
      @binary = binary
      @pid = Process.pid
      @whole = @began = @concluded = false
      @mode = ENV.delete("FORGE_RUBY_MODE")
      @folder = WireFormat.text(answer, "receipts")
      @receipts = Receipts.new(@folder)
      @locks = Locks.new(answer)
    end

    # Announces the cases that are about to run. Other locked tests in the files `due` were kept from running.
    def plan(cases, due)
      @began = true
      name_apart(cases)
      @receipts.of_cases(cases, "planned")
      return if due.empty?

      (@locks.in_files(due) - cases.flat_map(&:locks)).each do |lock|
        outcome = lock.may_be_absent ? "not-here" : "subverted"
        @receipts.of_lock(lock, outcome, "it was not defined, or was filtered out")
      end
    end

    # Names the tests that no lock covers, and ends the process.
    def list(names)
      names.each { |name| @receipts.of_run("uncovered", name) }
      @receipts.of_run("listed")
      exit 1
    end

    # Writes a receipt from the runner's own result, which is :passed, :skipped or :failed.
    def record(test, result, cause = nil)
      if result == :skipped
        @receipts.of_cases([test], "skipped", cause.to_s)
      elsif result == :failed
        reached_code = test.body && !Failure.mistake?(cause, @locks)
        @receipts.of_cases([test], reached_code ? "failed" : "errored", Failure.explain(cause))
      elsif test.body == :returned
        @receipts.of_cases([test], "passed")
      else
        @receipts.of_cases([test], "subverted", "it was reported as passed, but its body did not run to the end")
      end
    end

    # Tries assertions that must fail, by name.
    def expect_failures(probes)
      probes.each { |name, probe| @receipts.of_run("subverted", "`#{name}` no longer fails") unless raises?(probe) }
    end

    def conclude_at_exit
      at_exit do
        cause = $! # rubocop:disable Style/SpecialGlobalVars
        verdict = conclude(cause.nil? || (cause.is_a?(SystemExit) && cause.success?))
        exit verdict if verdict
      end
    end

    # @return [Integer, nil] the exit code that must replace the runner's
    def conclude(succeeding)
      return if @concluded || Process.pid != @pid

      @concluded = true
      @receipts.of_run("subverted", "the process ended with success before any test ran") if succeeding && !@began
      @receipts.of_run("succeeded") if succeeding
      @receipts.close
      @binary.finish(@folder, @whole && succeeding).nonzero?
    end

    private

    def name_apart(cases)
      cases.group_by(&:locks).each_value do |rows|
        rows.each_with_index { |test, row| test.name = rows.one? ? "" : "#{row + 1} (#{WireFormat.utf8(test.name)})" }
      end
    end

    def raises?(probe)
      probe.call
      false
    rescue Exception # rubocop:disable Lint/RescueException
      true
    end
  end
end
