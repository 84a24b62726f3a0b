# frozen_string_literal: true

require "set"
require "test_helper"

class InitialsTest < Minitest::Test
  include InitialsAssertions

  NAMES = { "Ada King" => "AK", "Jo Lee-Park" => "JLP" }.freeze

  def test_names
    NAMES.each { |name, expected| assert_initials expected, name }
  end

  def test_staff
    File.readlines(File.join(__dir__, "fixtures", "staff.txt"), chomp: true).each do |line|
      assert_initials(*line.split("=").reverse)
    end
  end
end
