# frozen_string_literal: true

require "bill"

RSpec.describe Bill do
  it "splits an even amount evenly" do
    expect(described_class.split(900, 3)).to eq([300, 300, 300])
  end

  it "loses no cent" do
    expect(described_class.split(1000, 3)).to contain_exactly(334, 333, 333)
  end
end
