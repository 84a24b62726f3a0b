# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # The cargo-forge program, as found before any test could change PATH or the working folder.
  class Binary
    MISSING = "cargo forge: locks were not checked, because cargo-forge is not on PATH. " \
              "Install it as its README says."
    # Names the file descriptor on which a parent process hands over the answer to `start`.
    HANDED_OVER = "FORGE_RUBY_ANSWER"
    START = %w[start --no-tests].freeze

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
    # @return [String, nil] the answer, or nil where the binary is missing and that is allowed
    def start
      unless installed?
        say MISSING
        exit! 2 unless ENV.fetch("CI", "").empty?
        return
      end
      accept(handed_over || ask(*START))
    end

    # Only checks the seals, and ends the process if they are broken.
    def check
      # This folder holds no receipts, which leaves just the seals to judge.
      accept(ask("finish", "--receipts", __dir__))
    end

    # Asks `start` on behalf of a child process, so that the seals are checked while that boots. Where a child cannot
    # inherit a pipe, it asks for itself.
    # @yieldparam redirection [Hash] options for `spawn`, which the block must pass on
    def start_for_child
      return yield({}) if !installed? || RUBY_PLATFORM.match?(/mswin|mingw|java/)

      IO.popen(command(*START), "rb") do |pipe|
        ENV[HANDED_OVER] = "9"
        yield({ 9 => pipe })
      ensure
        ENV.delete(HANDED_OVER)
        discard(pipe.read)
      end
    end

    # @return [Integer] the verdict, as an exit code
    def finish(receipts)
      verdict(ask("finish", "--receipts", receipts))
    end

    # Removes the receipts folder, if `answer` names one, of a run that is not going to be judged.
    # @return [nil]
    def discard(answer)
      folder = WireFormat.text(answer, "receipts")
      Dir.rmdir(folder) if folder && !@environment["FORGE_RUN"]
      nil
    end

    private

    def command(step, *options)
      [@environment, @path, "adapter", step, @stack, *options, { chdir: @folder }]
    end

    def ask(step, *options)
      IO.popen(command(step, *options), "rb", &:read)
    rescue SystemCallError => e
      say "cargo forge: #{e.message}"
      ""
    end

    def handed_over
      descriptor = ENV.delete(HANDED_OVER) or return
      IO.open(Integer(descriptor), "rb", &:read)
    rescue ArgumentError, SystemCallError
      nil
    end

    def accept(answer)
      exit_code = verdict(answer)
      exit_code.zero? ? answer : exit!(exit_code)
    end

    def verdict(answer)
      exit_code = WireFormat.number(answer, "exit_code") if answer.start_with?("{") && answer.end_with?("}\n")
      if exit_code.nil?
        say "cargo forge: cannot read the answer of #{@path}. Reinstall it, then run `cargo-forge init`."
      elsif exit_code.positive?
        say WireFormat.text(answer, "message")
      end
      exit_code || 2
    end

    # Unlike `warn`, this is heard under `ruby -W0` and with $stderr replaced.
    def say(message)
      STDERR.puts message # rubocop:disable Style/GlobalStdStream, Style/StderrPuts
    end
  end
end
