# frozen_string_literal: true

require "test_helper"

describe Initials do
  it "gives nothing for no name" do
    _(Initials.of("")).must_equal ""
  end
end
