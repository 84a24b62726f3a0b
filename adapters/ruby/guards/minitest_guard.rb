# frozen_string_literal: true

require_relative "run"

module CargoForge
  # Loaded into the test process by rake_guard.rb, or by the first line of the test helper.
  module MinitestGuard
    PROBES = {
      assert: [false], refute: [true], assert_equal: [1, 2], refute_equal: [1, 1], assert_nil: [1],
      assert_includes: [[1], 2], assert_match: [/a/, "b"], assert_in_delta: [1, 2], assert_raises: [KeyError]
    }.freeze

    # Extends Minitest::Test, to learn which locks each test is defined under.
    module Definitions
      def method_added(name)
        MinitestGuard.note_method(self, name, caller_locations(1, 1).first) if name.start_with?("test_")
        super
      end

      def include(*modules)
        modules.each { |mixin| MinitestGuard.note(self, mixin) }
        super
      end

      def inherited(child)
        MinitestGuard.note(child, :superclass)
        super
      end
    end

    # Prepended to Minitest itself. By this call the tests are loaded and the options read.
    module Start
      def init_plugins(options)
        super.tap { MinitestGuard.plan(reporter) }
      end
    end

    # Prepended to Minitest::Test.
    module Watch
      def run
        test = MinitestGuard.case_of(self) or return super
        location = self.class.instance_method(name).source_location if self.class.method_defined?(name)
        define_singleton_method(name) { test.watch { super() } }
        result = super
        # Reporters would otherwise take this file for the place of the test.
        result.source_location = location if location && result.respond_to?(:source_location=)
        MinitestGuard.record(test, result)
        result
      end
    end

    # Prepended to each test class under `verify`.
    module OnlyLocked
      def runnable_methods
        super.select { |name| MinitestGuard.locked?(self, name) }
      end
    end

    class << self
      def install(run)
        @run = run
        @notes = {}.compare_by_identity
        @cases = {}.compare_by_identity
        run.start(ENV.delete("FORGE_RUBY_TASK") ? "rake" : $PROGRAM_NAME, ARGV)
        # minitest runs in an at_exit hook, which would follow ours if it was registered earlier.
        return attach_late if defined?(::Minitest::Test)

        run.conclude_at_exit
        # Requiring minitest here would pin its version ahead of Bundler.
        opening = TracePoint.new(:class) do |event|
          attach && opening.disable if defined?(::Minitest::Test) && event.self.equal?(::Minitest::Test)
        end
        opening.enable
      end

      def note(klass, what, locks = @run.locks.on_stack)
        (@notes[klass] ||= {})[what] = locks
      end

      # A `def` straight in a class body belongs to no other test, which spares a walk up the stack.
      def note_method(klass, name, frame)
        return note(klass, name) unless frame.label.start_with?("<class:")

        note(klass, name, @run.locks.at(frame.absolute_path, frame.lineno))
      end

      def plan(reporter)
        @reporter = reporter
        classes = Minitest::Runnable.runnables.select { |klass| klass <= Minitest::Test }
        names = classes.to_h { |klass| [klass, klass.runnable_methods.to_h { |name| [name.to_s, nil] }] }
        # Listing tests reseeds the generator that orders the classes.
        srand Minitest.seed if Minitest.respond_to?(:seed) && Minitest.seed
        names.each { |klass, own| @cases[klass] = own.to_h { |name, _| [name, new_case(klass, name, names)] } }
        narrow(classes)
        cases = @cases.values.flat_map(&:values).compact.sort_by { |test| test.name.b }
        @run.plan(cases, $LOADED_FEATURES)
        Minitest::Test.prepend(Watch)
        check_assertions(classes.select { |klass| @cases[klass].values.any? })
      end

      def locked?(klass, name)
        !@cases.dig(klass, name.to_s).nil?
      end

      def case_of(instance)
        test = @cases.dig(instance.class, instance.name.to_s)
        test && @run.enter(test.dup)
      end

      def record(test, result)
        return @run.record(test, :passed) if result.failures.empty?

        failure = result.failures.find { |cause| !cause.is_a?(Minitest::Skip) }
        return @run.record(test, :skipped, result.failures.first.message) unless failure

        @run.record(test, :failed, failure.error)
        hide_own_frames(failure.error.backtrace)
        result.failures.replace([known_failure(failure)]) if test.known_failure?
      end

      private

      def attach
        Minitest::Test.extend(Definitions)
        Minitest.singleton_class.prepend(Start)
      end

      def attach_late
        attach
        Minitest.after_run do
          verdict = @run.conclude(@reporter&.passed?)
          exit verdict if verdict
        end
      end

      def new_case(klass, name, names)
        locks = locks_of(klass, klass.instance_method(name), names)
        Case.new(locks, "#{klass}##{name}") unless locks.empty?
      end

      def locks_of(klass, method, names)
        owner = method.owner
        return own_locks(method) if owner == klass

        notes = @notes.fetch(klass, {})
        inclusions = notes.select { |what, _| what.is_a?(Module) && what <= owner }.values
        return inclusions.flatten.uniq.reject(&:inherits) if inclusions.any?

        # An abstract class does not run its own tests, so its subclasses answer for them.
        is_abstract = owner.is_a?(Class) && !names.fetch(owner, {}).key?(method.name.to_s)
        inherited = notes.fetch(:superclass, []).select(&:inherits)
        is_abstract ? inherited + own_locks(method) : inherited
      end

      def own_locks(method)
        locks = @notes.dig(method.owner, method.name)
        path, line = method.source_location unless locks
        (locks || @run.locks.at(path && File.expand_path(path), line)).reject(&:inherits)
      end

      def narrow(classes)
        if @run.mode == "list"
          uncovered = @cases.flat_map { |klass, own| own.filter_map { |name, test| "#{klass}##{name}" unless test } }
          @run.list(uncovered.sort)
        end
        classes.each { |klass| klass.singleton_class.prepend(OnlyLocked) } if @run.mode == "locked"
      end

      def check_assertions(classes)
        check = lambda do |klass|
          host = klass.allocate.tap { |instance| instance.assertions = 0 }
          @run.expect_failures(PROBES.to_h { |name, values| [name, -> { host.__send__(name, *values) { nil } }] })
        end
        classes.uniq { |klass| source_of_assertions(klass) }.each(&check)
        Minitest.after_run { check.call(Minitest::Test) }
      end

      # Classes with the same ancestors assert alike, unless they override something.
      def source_of_assertions(klass)
        own = klass.instance_methods(false) + klass.private_instance_methods(false) - %i[setup teardown]
        own.any? { |name| klass.instance_method(name).super_method } ? klass : klass.ancestors - [klass]
      end

      def hide_own_frames(backtrace)
        backtrace.reject! { |line| line.include?("/.forge/ruby/") } unless backtrace.frozen?
      end

      def known_failure(failure)
        Minitest::Skip.new(KNOWN_FAILURE).tap { |skip| skip.set_backtrace(failure.backtrace) }
      end
    end
  end
end

CargoForge::MinitestGuard.install(CargoForge.run) if CargoForge.start("minitest")
