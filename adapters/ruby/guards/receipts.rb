# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # The file that one process writes its evidence to. Nothing is buffered, so a crash or a fork loses and repeats none.
  class Receipts
    # @param folder [String]
    def initialize(folder)
      @file = File.open(File.join(folder, "#{Process.pid}.jsonl"), "ab")
      @file.sync = true
    end

    # @param cases [Array<Case>]
    # @param outcome [String]
    def of_cases(cases, outcome, detail = "")
      lines = String.new
      cases.each { |test| test.locks.each { |lock| lines << line(lock.quoted_id, test.name, outcome, detail) } }
      write(lines)
    end

    # @param lock [Locked] a test that has no case in this run
    def of_lock(lock, outcome, detail)
      write(line(lock.quoted_id, "", outcome, detail))
    end

    # Notes something about the whole run.
    def of_run(outcome, detail = "")
      write(line('""', "", outcome, detail))
    end

    def close
      @file.close
    end

    private

    def line(quoted_id, name, outcome, detail)
      name = WireFormat.quote(name)
      %({"test":#{quoted_id},"case":#{name},"outcome":"#{outcome}","detail":#{WireFormat.quote(detail)}}\n)
    end

    def write(lines)
      @file.write(lines) unless @file.closed?
    end
  end
end
