# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # What an exception says about the test that it ended.
  module Failure
    class << self
      # @param cause [Exception]
      # @return [Hash] its message, its classes, and the innermost frames, outermost first
      def describe(cause)
        frames = (cause.backtrace_locations || []).first(8).reverse.map do |frame|
          { file: frame.absolute_path.to_s, line: frame.lineno, function: frame.base_label.to_s }
        end
        { detail: explain(cause), error: cause.class.ancestors.grep(Class).map(&:name).join(" "), frames: frames }
      end

      private

      # Its message, and the first places in the project that it passed through.
      def explain(cause)
        here = "#{Dir.pwd}/".b
        frames = (cause.backtrace || []).map(&:b)
        places = frames.select { |line| line.start_with?(here) && !line.include?("/.forge/") }.first(3)
        message = "#{cause.class}: #{WireFormat.utf8(cause.message.to_s).strip[0, 4000]}"
        [message, *places.map { |line| "at #{WireFormat.utf8(line.delete_prefix(here))}" }].join("\n")
      end
    end
  end
end
