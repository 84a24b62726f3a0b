# frozen_string_literal: true

require_relative "run"

module CargoForge
  # Loaded by the first line of .rspec.
  module RSpecGuard
    INSTANCE_EXEC = BasicObject.instance_method(:instance_exec)
    PROBES = {
      "eq" => proc { expect(1).to eq(2) },
      "eql" => proc { expect([1]).to eql([2]) },
      "be" => proc { expect(nil).to be(true) },
      "be_truthy" => proc { expect(nil).to be_truthy },
      "be_within" => proc { expect(1).to be_within(1).of(3) },
      "include" => proc { expect([1]).to include(2) },
      "match" => proc { expect("a").to match(/b/) },
      "raise_error" => proc { expect { 1 }.to raise_error(KeyError) },
      "not_to" => proc { expect(1).not_to eq(1) }
    }.freeze

    # Prepended to RSpec::Core::Example.
    module Example
      attr_reader :forge_case

      def initialize(*)
        super
        locks = CargoForge.run.locks.on_stack.reject(&:inherits)
        @forge_case = locks.empty? ? nil : Case.new(locks, metadata[:full_description].to_s)
        return unless (test = @forge_case) && (body = @example_block)

        @example_block = proc do |example|
          RSpecGuard.check_notifier
          test.watch { INSTANCE_EXEC.bind(self).call(example, &body) }
        end
      end

      private

      def finish(*)
        RSpecGuard.record(self) if @forge_case
        if @exception && @forge_case&.known_failure?
          execution_result.pending_message = KNOWN_FAILURE
          execution_result.pending_exception = @exception
          @exception = nil
        end
        super
      end
    end

    # Prepended to RSpec::Core::Configuration.
    module Configuration
      def load_spec_files
        super.tap { RSpecGuard.narrow unless RSpec.world.wants_to_quit }
      end

      def with_suite_hooks
        RSpecGuard.plan
        super.tap { RSpecGuard.check_matchers }
      end
    end

    # Prepended to RSpec::Expectations. Nobody reads a probe's message, and a diff for it would load three libraries.
    module QuietProbes
      NO_DIFFER = Object.new.tap { |differ| differ.define_singleton_method(:diff) { |*| "" } }

      def differ
        Thread.current[:forge_probing] ? NO_DIFFER : super
      end
    end

    class << self
      def install(run)
        @run = run
        run.start($PROGRAM_NAME, ARGV + ENV.fetch("SPEC_OPTS", "").split, run.mode ? [] : personal_options)
        run.conclude_at_exit

        RSpec.configuration.backtrace_exclusion_patterns << %r{\.forge/ruby/}
        RSpec::Core::Example.prepend(Example)
        RSpec::Core::Configuration.prepend(Configuration)
      end

      def narrow
        if @run.mode == "list"
          uncovered = RSpec.world.all_examples.reject(&:forge_case)
          @run.list(uncovered.map { |example| [example.id, example.full_description].map(&:b).join(" ") })
        end
        RSpec.world.all_example_groups.each { |group| group.examples.select!(&:forge_case) } if @run.mode == "locked"
        RSpec.configuration.register_ordering(:global, &:reverse) if ENV.key?("FORGE_REVERSED")
      end

      def plan
        selected = RSpec.world.all_example_groups.flat_map(&:filtered_examples).map(&:forge_case).compact
        @run.plan(selected, RSpec.configuration.files_to_run)
        check_matchers
      end

      def record(example)
        pending = example.execution_result.pending_message
        return @run.record(example.forge_case, :failed, example.exception) if example.exception

        @run.record(example.forge_case, pending ? :skipped : :passed, pending)
      end

      # A failed expectation goes to the notifier, which raises it or gathers it for `aggregate_failures`.
      def check_notifier
        notifier = RSpec::Support.failure_notifier
        return if notifier.equal?(RSpec::Support::DEFAULT_FAILURE_NOTIFIER)
        return if notifier.class.name == "RSpec::Expectations::FailureAggregator" # rubocop:disable Style/ClassEqualityComparison

        @run.expect_failures("expect" => -> { RSpec::Support.notify_failure(RuntimeError.new("a probe")) })
      end

      def check_matchers
        return unless $LOADED_FEATURES.any? { |file| file.end_with?("rspec/matchers.rb") }

        RSpec::Expectations.singleton_class.prepend(QuietProbes)
        Thread.current[:forge_probing] = true
        host = Object.new.extend(RSpec::Matchers)
        @run.expect_failures(PROBES.transform_values { |probe| -> { host.instance_exec(&probe) } })
        RSpec::Matchers.clear_generated_description
      ensure
        Thread.current[:forge_probing] = nil
      end

      private

      def personal_options
        home = ENV.fetch("HOME", ".")
        files = [".rspec-local", "#{home}/.rspec", "#{ENV.fetch("XDG_CONFIG_HOME", "#{home}/.config")}/rspec/options"]
        own = files.select { |file| File.file?(file) && !File.identical?(file, ".rspec") }
        own.flat_map { |file| File.binread(file).split }
      end
    end
  end
end

CargoForge::RSpecGuard.install(CargoForge.run) if CargoForge.start("rspec")
