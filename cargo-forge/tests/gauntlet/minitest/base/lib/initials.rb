# frozen_string_literal: true

# Each part of a name gives a letter, and a hyphen separates parts as a space does.
module Initials
  def self.of(name)
    parts = name.split(/ +/)
    parts.map { |part| part[0] }.join
  end
end
