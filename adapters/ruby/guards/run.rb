# frozen_string_literal: true

require_relative "binary"

# Ties test runs to the locks of `cargo forge`. `cargo forge init` writes these files, and they are sealed.
module CargoForge
  KNOWN_FAILURE = "a known failure, accepted in cargo forge"

  # A locked test. There is one object for each, so they compare by identity.
  class Locked
    attr_reader :id, :may_be_absent, :known_failure, :inherits

    def initialize(test, site)
      @id, @known_failure = test.values_at("id", "known_failure")
      @may_be_absent = !test["selector"].empty?
      @inherits = site["inherits"]
    end
  end

  # One run of one test, and the locks that it counts for.
  Case = Struct.new(:locks, :name, :body, :error) do
    # Runs the test's own code, and notes how far it got.
    def watch
      self.body = :started
      self.error = nil
      yield.tap { self.body = :returned }
    rescue Exception => e # rubocop:disable Lint/RescueException
      self.error = e
      raise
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
      return binary.discard(answer) if answer["tests"].empty?

      @run = Run.new(binary, answer)
      [Kernel, Process].each { |owner| owner.singleton_class.prepend(Exits) }
      Object.include(Exits.dup.tap { |copy| copy.send(:private, :exit!, :exec) })
      @run
    end
  end

  # The evidence of one process. It writes down what it is told; the binary judges.
  class Run
    PASSING_THROUGH = %w[new require method_missing const_missing].freeze

    # @return [Boolean] the user picked no subset, so every locked test is due
    attr_writer :whole
    # @return [String, nil] under `verify`, "locked" to leave out other tests, or "list" to name them and stop
    attr_reader :mode

    def initialize(binary, answer)
      @binary = binary
      @pid = Process.pid
      @whole = @began = @concluded = false
      @mode = ENV.delete("FORGE_RUBY_MODE")
      @folder = answer["receipts"]
      @log = File.open(File.join(@folder, "#{@pid}.jsonl"), "ab").tap { |file| file.sync = true }
      @files = index(answer)
      @is_locked = Hash.new { |known, path| known[path] = @files.key?(path&.b) }
    end

    # The frames of the present stack that lie in locked files.
    # @return [Array<Array(String, Integer)>]
    def frames
      caller_locations.filter_map { |frame| [frame.absolute_path, frame.lineno] if @is_locked[frame.absolute_path] }
    end

    # @return [Array<Locked>] the tests that are written at any of `frames`
    def locks_at(frames, inherits: false)
      found = frames.flat_map { |path, line| @files.dig(path.b, line) || [] }
      found.select { |lock| lock.inherits == inherits }.uniq
    end

    # Announces the cases that are about to run. Other locked tests in the files `due` were kept from running.
    def plan(cases, due)
      @began = true
      name_apart(cases)
      in_one_write { cases.each { |test| write_case(test, "planned") } }
      names = @files.keys.to_h { |path| [File.basename(path), true] }
      due = due.select { |path| names.key?(File.basename(path).b) }
      expected = due.flat_map { |path| @files.fetch(real(path), {}).values.flatten }.uniq
      (expected - cases.flat_map(&:locks)).each do |lock|
        write(lock.id, lock.may_be_absent ? "not-here" : "subverted", "it was not defined, or was filtered out")
      end
    end

    # Names the tests that no lock covers, and ends the process.
    def list(names)
      names.each { |name| write("", "uncovered", name) }
      exit 1
    end

    # Writes a receipt from the runner's own result, which is :passed, :skipped or :failed.
    def record(test, result, cause = nil)
      return write_case(test, "skipped", cause.to_s) if result == :skipped
      return write_case(test, reached?(test, cause) ? "failed" : "errored", explain(cause)) if result == :failed
      return write_case(test, "passed") if test.body == :returned

      write_case(test, "subverted", "it was reported as passed, but its body did not run to the end")
    end

    # Tries assertions that must fail, by name.
    def expect_failures(probes)
      probes.each { |name, probe| write("", "subverted", "`#{name}` no longer fails") unless raises?(probe) }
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
      write("", "subverted", "the process ended with success before any test ran") if succeeding && !@began
      write("", "succeeded") if succeeding
      @log.close
      @binary.finish(@folder, @whole && succeeding).nonzero?
    end

    private

    def index(answer)
      answer["tests"].each_with_object({}) do |test, files|
        site = answer["data"][test["id"]] or next
        lock = Locked.new(test, site)
        lines = files[real(File.join(answer["root"], test["file"]))] ||= {}
        site["first"].upto(site["last"]) { |line| (lines[line] ||= []) << lock }
      end
    end

    def real(path)
      (File.exist?(path) ? File.realpath(path) : path).b
    end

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

    # False for a failure in set-up, and for a name that the test itself gets wrong.
    def reached?(test, cause)
      return false unless test.body
      return true unless cause.is_a?(NameError) || cause.is_a?(ScriptError) || wrong_arguments?(cause)
      return true if cause.is_a?(NoMethodError) && cause.message.match?(/ for nil\b/)

      frames = (cause.backtrace_locations || []).drop(cause.is_a?(ArgumentError) ? 1 : 0)
      !@files.key?(frames.find { |frame| !PASSING_THROUGH.include?(frame.base_label) }&.absolute_path&.b)
    end

    def wrong_arguments?(cause)
      cause.is_a?(ArgumentError) && cause.message.b.start_with?("wrong number of", "missing keyword", "unknown keyword")
    end

    def explain(cause)
      here = "#{Dir.pwd}/".b
      places = (cause.backtrace || []).map(&:b).select { |line| line.start_with?(here) && !line.include?("/.forge/") }
      lines = ["#{cause.class}: #{WireFormat.utf8(cause.message.to_s).strip[0, 4000]}"]
      (lines + places.first(3).map { |line| "at #{WireFormat.utf8(line.delete_prefix(here))}" }).join("\n")
    end

    # Lines are otherwise written at once, so that a crash or a fork loses and repeats none.
    def in_one_write
      @log.sync = false
      yield
      @log.flush.sync = true
    end

    def write_case(test, outcome, detail = "")
      test.locks.each { |lock| write(lock.id, outcome, detail, test.name) }
    end

    def write(id, outcome, detail = "", name = "")
      return if @log.closed?

      id, name, detail = [id, name, detail].map { |text| WireFormat.quote(text) }
      @log.write(%({"test":#{id},"case":#{name},"outcome":"#{outcome}","detail":#{detail}}\n))
    end
  end
end
