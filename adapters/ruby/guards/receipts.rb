# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # The file that one process writes its evidence to. Nothing is buffered, so a crash or a fork loses and repeats none.
  class Receipts
    # @param folder [String]
    def initialize(folder)
      @file = File.open(File.join(folder, "#{Process.pid}.v2.jsonl"), "ab")
      @file.sync = true
    end

    # Notes the same of each lock of each of `cases`.
    # @param cases [Array<Case>]
    def of_cases(cases, event, **more)
      lines = String.new
      cases.each do |test|
        fields = WireFormat.fields(event: event, case: test.name, **more)
        test.locks.each { |lock| lines << %({"test":#{lock.quoted_id},#{fields}}\n) }
      end
      write(lines)
    end

    # Notes something about the whole run.
    def of_run(event, **more)
      write("{#{WireFormat.fields(event: event, **more)}}\n")
    end

    def close
      @file.close
    end

    private

    def write(lines)
      @file.write(lines) unless @file.closed?
    end
  end
end
