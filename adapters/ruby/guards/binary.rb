# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # The cargo-forge program, as found before any test could change PATH or the working folder.
  class Binary
    MISSING = "cargo forge: locks were not checked, because cargo-forge is not on PATH. " \
              "Install it with `cargo install --path cargo-forge` in a checkout of its repository."

    # @param stack [String]
    def initialize(stack)
      @stack = stack
      @folder = Dir.pwd
      @environment = { "FORGE_RUN" => ENV.fetch("FORGE_RUN", nil) }
      folders = ENV.fetch("PATH", "").split(File::PATH_SEPARATOR).reject(&:empty?)
      candidates = folders.product(%w[cargo-forge cargo-forge.exe]).map { |dir, name| File.expand_path(name, dir) }
      @path = candidates.find { |path| File.file?(path) && File.executable?(path) }
    end

    # @return [Boolean]
    def installed?
      !@path.nil?
    end

    # Checks the seals, and ends the process if they are broken. A plain `exit` would make RSpec print a backtrace.
    # @return [Hash, nil] nil where the binary is missing and that is allowed
    def start
      unless installed?
        say MISSING
        exit! 2 unless ENV.fetch("CI", "").empty?
        return
      end
      answer = ask("start")
      answer["exit_code"].zero? ? answer : exit!(answer["exit_code"])
    end

    # @return [Integer] the verdict, as an exit code
    def finish(receipts, whole)
      ask("finish", "--receipts", receipts, *("--whole" if whole))["exit_code"]
    end

    # Removes the receipts folder of a run that is not going to be judged.
    # @return [nil]
    def discard(answer)
      Dir.rmdir(answer["receipts"]) unless @environment["FORGE_RUN"]
      nil
    end

    private

    def ask(step, *options)
      output = IO.popen([@environment, @path, "adapter", step, @stack, *options, { chdir: @folder }], "rb", &:read)
      answer = WireFormat.parse(output)
      raise ArgumentError, "it has no exit code" unless answer.is_a?(Hash) && answer["exit_code"].is_a?(Integer)

      say answer["message"] unless answer["exit_code"].zero?
      answer
    rescue ArgumentError, SystemCallError => e
      say "cargo forge: cannot read the answer of #{@path} (#{e.message}). Reinstall it, then run `cargo forge init`."
      { "exit_code" => 2 }
    end

    # Unlike `warn`, this is heard under `ruby -W0` and with $stderr replaced.
    def say(message)
      STDERR.puts message # rubocop:disable Style/GlobalStdStream, Style/StderrPuts
    end
  end
end
