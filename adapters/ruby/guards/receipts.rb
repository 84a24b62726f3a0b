# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # The file that one process writes its evidence to. Nothing is buffered, so a crash or a fork loses and repeats none.
  class Receipts
    # @param folder [String]
    def initialize(folder)
      @file = File.open(File.join(folder, "#{Process.pid}.v2.jsonl"), "ab")
      @file.sync = true
      @pass_fields = Hash.new { |known, body| known[body] = WireFormat.fields(event: :passed, body: body) }
    end

    # Notes the same of each lock of each of `cases`.
    # @param cases [Array<Case>]
    def of_cases(cases, event, **more)
      fields = WireFormat.fields(event: event, **more)
      write(cases.each_with_object(String.new) { |test, lines| add(lines, test, fields) })
    end

    # The same for one case that passed. Most do, so their fields are encoded only once.
    def of_pass(test, body)
      write(add(String.new, test, @pass_fields[body]))
    end

    # Notes something about the whole run.
    def of_run(event, **more)
      write("{#{WireFormat.fields(event: event, **more)}}\n")
    end

    def close
      @file.close
    end

    private

    def add(lines, test, fields)
      name = WireFormat.quote(test.name)
      test.locks.each { |lock| lines << %({"test":#{lock.quoted_id},"case":#{name},#{fields}}\n) }
      lines
    end

    def write(lines)
      @file.write(lines) unless @file.closed?
    end
  end
end
