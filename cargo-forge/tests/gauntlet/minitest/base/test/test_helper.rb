# frozen_string_literal: true

require "initials"
require "minitest/autorun"

module InitialsAssertions
  def assert_initials(expected, name)
    assert_equal expected, Initials.of(name)
  end
end
