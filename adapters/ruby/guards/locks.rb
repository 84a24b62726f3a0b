# frozen_string_literal: true

require_relative "wire_format"

module CargoForge
  # A locked test. There is one object for each, so they compare by identity.
  class Locked
    # @return [String] its id as a JSON string, which is how receipts need it
    attr_reader :quoted_id
    # @return [Boolean] a person accepted that it fails
    attr_reader :known_failure
    # @return [Boolean] it stands for the tests that a class inherits
    attr_reader :inherits

    def initialize(quoted_id, known_failure, inherits)
      @quoted_id = quoted_id
      @known_failure = known_failure
      @inherits = inherits
    end
  end

  # The locked tests, by the lines that they are written on.
  class Locks
    STRING = WireFormat::STRING
    # An id, and an object with no object in it.
    SITE = /(#{STRING}):(\{(?:[^{}"]++|#{STRING})*+\})/.freeze
    FILE = /"file":(#{STRING})/.freeze
    NONE = [].freeze

    # @param answer [String] what `cargo-forge adapter start` printed
    def initialize(answer)
      @files = {}
      root = WireFormat.text(answer, "root")
      lines_of = Hash.new { |known, file| known[file] = @files[real(File.join(root, WireFormat.unquote(file)))] ||= [] }
      each_in(answer) { |lock, file, first, last| add(lock, lines_of[file], first, last) }
      @lines_by_path = Hash.new { |known, path| known[path] = @files[path&.b] }
    end

    # @return [Boolean]
    def empty?
      @files.empty?
    end

    # @return [Array<Locked>] the tests that are written on a line
    def at(path, line)
      @lines_by_path[path]&.[](line) || NONE
    end

    # @return [Array<Locked>] the tests that are written at any frame of the present stack
    def on_stack
      found = NONE
      caller_locations.each do |frame|
        here = @lines_by_path[frame.absolute_path]&.[](frame.lineno) or next
        found = found.empty? ? here : found | here
      end
      found
    end

    # @param paths [Array<String>] any number of files, of which few need have locks
    # @return [Array<Locked>]
    def in_files(paths)
      names = @files.keys.to_h { |path| [File.basename(path), true] }
      candidates = paths.select { |path| names.key?(File.basename(path).b) }
      candidates.flat_map { |path| @files.fetch(real(path), NONE).compact.flatten(1) }.uniq
    end

    private

    def each_in(answer)
      answer.scan(SITE) do |id, site|
        file = site[FILE, 1] or next
        lock = Locked.new(id, site.include?('"known_failure":true'), site.include?('"inherits":true'))
        yield lock, file, number(site, '"first":'), number(site, '"last":')
      end
    end

    # Quicker than a regular expression, and there are two of these for each test.
    def number(site, key)
      at = site.index(key) or return 0
      site.byteslice(at + key.bytesize, 10).to_i
    end

    def add(lock, lines, first, last)
      alone = [lock].freeze
      first.upto(last) { |line| lines[line] = lines[line] ? lines[line] + alone : alone }
    end

    def real(path)
      (File.exist?(path) ? File.realpath(path) : path).b
    end
  end
end
