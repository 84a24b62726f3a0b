# frozen_string_literal: true

require "rake/tasklib"
require "shellwords"
require_relative "binary"

module CargoForge
  # Loaded by the first line of the Rakefile. Puts minitest_guard.rb into the process that a test task starts.
  module RakeGuard
    SHIM = File.expand_path("minitest_guard.rb", __dir__)

    # @param arguments [Array<String>] Ruby's, either as words or as one line for the shell
    def self.with_shim(arguments)
      return ["-r#{SHIM}", *arguments] unless arguments.one?

      quoted = Gem.win_platform? ? "\"#{SHIM}\"" : Shellwords.escape(SHIM)
      ["-r#{quoted} #{arguments.first}"]
    end

    private

    def ruby(*arguments, **options, &block)
      return super unless self.class.ancestors.any? { |base| base.name&.end_with?("TestTask") }

      begin
        ENV["FORGE_RUBY_TASK"] = "1"
        Binary.new("minitest").start_for_child do |redirection|
          super(*RakeGuard.with_shim(arguments), **options, **redirection, &block)
        end
      ensure
        ENV.delete("FORGE_RUBY_TASK")
      end
    end
  end
end

Rake::TaskLib.prepend(CargoForge::RakeGuard)

# A test task that was emptied starts no process, so the seals are checked here as well.
if (Rake.application.top_level_tasks & %w[test default]).any? && !Rake.application.options.show_tasks
  binary = CargoForge::Binary.new("minitest")
  binary.check if binary.installed?
end
