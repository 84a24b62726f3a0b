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
      self.body = :running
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
      locks = Locks.new(answer)
      return binary.discard(answer) if locks.empty? && ENV.fetch("FORGE_RUBY_MODE", nil) != "list"

      @run = Run.new(binary, answer, locks)
      [Kernel, Process].each { |owner| owner.singleton_class.prepend(Exits) }
      Object.include(Exits.dup.tap { |copy| copy.send(:private, :exit!, :exec) })
      @run
    end
  end

  # The evidence of one process. It writes down what it is told; the binary judges.
  class Run
    # @return [String, nil] under `verify`, "locked" to leave out other tests, or "list" to name them and stop
    attr_reader :mode
    # @return [Locks]
    attr_reader :locks

    def initialize(binary, answer, locks)
      @binary = binary
      @pid = Process.pid
      @concluded = false
      @running = {}.compare_by_identity
      @mode = ENV.delete("FORGE_RUBY_MODE")
      @folder = WireFormat.text(answer, "receipts")
      @receipts = Receipts.new(@folder)
      @locks = locks
    end

    # Notes how the runner was started.
    def start(program, arguments, defaults = [])
      @receipts.of_run("start", program: program, arguments: arguments, defaults: defaults, folder: Dir.pwd)
    end

    # Announces the cases that the runner has, and the other locked tests of the files that it has `loaded`.
    def plan(cases, loaded)
      name_apart(cases)
      @receipts.of_cases(cases, "planned")
      @receipts.of_cases([Case.new(@locks.in_files(loaded) - cases.flat_map(&:locks), "")], "absent")
      @receipts.of_run("collected")
    end

    # Names the tests that no lock covers, and ends the process.
    def list(names)
      names.each { |name| @receipts.of_run("unknown", test: name) }
      @receipts.of_run("collected")
      exit 1
    end

    # @return [Case] `test`, which is under way until it is recorded
    def enter(test)
      @running[test] = test
    end

    # Notes the runner's own result, which is :passed, :skipped or :failed.
    def record(test, result, cause = nil)
      @running.delete(test)
      body = test.body || :uncalled
      return @receipts.of_pass(test, body) if result == :passed

      more = result == :failed ? Failure.describe(cause) : { detail: cause.to_s }
      @receipts.of_cases([test], result, body: body, **more)
    end

    # Tries assertions that must fail, by name.
    def expect_failures(probes)
      muted = probes.reject { |_, probe| raises?(probe) }
      muted.each_key { |name| @receipts.of_run("interference", detail: "`#{name}` no longer fails") }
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
      @receipts.of_cases(@running.keys, "unfinished")
      @receipts.of_run("exit", code: succeeding ? 0 : 1)
      @receipts.close
      @binary.finish(@folder).nonzero?
    end

    private

    def name_apart(cases)
      # Hashing an array is slow, and most cases have one lock.
      cases.group_by { |test| test.locks.one? ? test.locks.first : test.locks }.each_value do |rows|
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
