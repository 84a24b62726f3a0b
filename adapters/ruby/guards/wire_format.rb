# frozen_string_literal: true

module CargoForge
  # Just enough JSON to talk to the binary. Requiring the json gem this early would pin its version ahead of Bundler.
  module WireFormat
    TOKEN = /"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}:,"]+/.freeze
    SPECIAL = /["\\\x00-\x1f]/.freeze
    ESCAPES = { "b" => "\b", "f" => "\f", "n" => "\n", "r" => "\r", "t" => "\t" }.freeze
    WORDS = { "true" => true, "false" => false, "null" => nil }.freeze

    class << self
      # @param text [String]
      # @return [Object] the value, or raises ArgumentError
      def parse(text)
        value(text.dup.force_encoding(Encoding::UTF_8).scan(TOKEN))
      end

      # @param text [String] in any encoding
      # @return [String] a JSON string
      def quote(text)
        text = utf8(text) unless text.ascii_only?
        text = text.gsub(SPECIAL) { |letter| format("\\u%04x", letter.ord) } if text.match?(SPECIAL)
        "\"#{text}\""
      end

      # @param text [String] in any encoding
      # @return [String] valid UTF-8
      def utf8(text)
        unlabelled = [Encoding::BINARY, Encoding::US_ASCII, Encoding::UTF_8].include?(text.encoding)
        return text.dup.force_encoding(Encoding::UTF_8).scrub if unlabelled

        text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace)
      rescue EncodingError
        text.b.inspect
      end

      private

      def value(tokens)
        token = tokens.shift or raise ArgumentError, "the JSON ends early"
        return unescape(token[1..-2]) if token.start_with?('"')
        return values(tokens, "]") if token == "["
        return Hash[*values(tokens, "}")] if token == "{"

        WORDS.fetch(token) { Integer(token) }
      end

      def values(tokens, closing)
        found = []
        found << value(tokens) until tokens.first == closing
        tokens.shift
        found
      end

      def unescape(text)
        return text unless text.include?("\\")

        text.gsub(/\\(?:u\h{4}|.)/) do |escape|
          escape.size > 2 ? [escape[2, 4].hex].pack("U") : ESCAPES.fetch(escape[1], escape[1])
        end
      end
    end
  end
end
