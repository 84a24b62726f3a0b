# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # What an exception says about the test that it ended.
  module Failure
    PASSING_THROUGH = %w[new require method_missing const_missing].freeze
    WRONG_ARGUMENTS = ["wrong number of", "missing keyword", "unknown keyword"].freeze

    class << self
      # @param cause [Exception]
      # @param locks [Locks]
      # @return [Boolean] the test itself gets a name or a call wrong, and so says nothing about the code under test
      def mistake?(cause, locks)
        return false unless cause.is_a?(NameError) || cause.is_a?(ScriptError) || wrong_arguments?(cause)
        return false if cause.is_a?(NoMethodError) && cause.message.match?(/ for nil\b/)

        frames = (cause.backtrace_locations || []).drop(cause.is_a?(ArgumentError) ? 1 : 0)
        locks.file?(frames.find { |frame| !PASSING_THROUGH.include?(frame.base_label) }&.absolute_path)
      end

      # @param cause [Exception]
      # @return [String] its message, and the first places in the project that it passed through
      def explain(cause)
        here = "#{Dir.pwd}/".b
        frames = (cause.backtrace || []).map(&:b)
        places = frames.select { |line| line.start_with?(here) && !line.include?("/.forge/") }.first(3)
        message = "#{cause.class}: #{WireFormat.utf8(cause.message.to_s).strip[0, 4000]}"
        [message, *places.map { |line| "at #{WireFormat.utf8(line.delete_prefix(here))}" }].join("\n")
      end

      private

      def wrong_arguments?(cause)
        cause.is_a?(ArgumentError) && cause.message.b.start_with?(*WRONG_ARGUMENTS)
      end
    end
  end
end
