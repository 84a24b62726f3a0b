# frozen_string_literal: true

module CargoForge
  # Just enough JSON to talk to the binary. Requiring the json gem this early would pin its version ahead of Bundler,
  # and a whole parser in Ruby is slow. No string holds a bare quote, so `,"key":` is always a key, and can be searched.
  module WireFormat
    STRING = /"(?:[^"\\]++|\\.)*+"/.freeze
    SPECIAL = /["\\\x00-\x1f]/.freeze
    ESCAPES = { "b" => "\b", "f" => "\f", "n" => "\n", "r" => "\r", "t" => "\t" }.freeze

    class << self
      # @param json [String] as bytes
      # @return [String, nil] the text under the first key called `name`
      def text(json, name)
        quoted = json[/[{,]"#{name}":(#{STRING})/, 1]
        quoted && unquote(quoted)
      end

      # @param json [String] as bytes
      # @return [Integer, nil] the number under the last key called `name`
      def number(json, name)
        json.rindex(/[{,]"#{name}":(\d+)[,}]/) && Regexp.last_match(1).to_i
      end

      # @param quoted [String] a JSON string, as bytes
      # @return [String] its text, in UTF-8
      def unquote(quoted)
        quoted[1..-2].force_encoding(Encoding::UTF_8).gsub(/\\(?:u\h{4}|.)/) do |escape|
          escape.size > 2 ? [escape[2, 4].hex].pack("U") : ESCAPES.fetch(escape[1], escape[1])
        end
      end

      # @param pairs [Hash] with strings, numbers, lists and hashes as values
      # @return [String] the inside of a JSON object, as bytes
      def fields(pairs)
        pairs.map { |name, value| %("#{name}":).b << value(value) }.join(",")
      end

      def value(value)
        case value
        when Hash then "{#{fields(value)}}"
        when Array then "[#{value.map { |each| value(each) }.join(",")}]"
        when Integer then value.to_s
        else quote(value.to_s)
        end
      end

      # @param text [String] in any encoding
      # @return [String] a JSON string, as bytes
      def quote(text)
        return '""' if text.empty?

        escaped = utf8(text).gsub(SPECIAL) { |letter| format("\\u%04x", letter.ord) }
        "\"#{escaped}\"".b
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
    end
  end
end
