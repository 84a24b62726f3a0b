# frozen_string_literal: true

RSpec.describe Postage, "for flour" do
  it "needs no rounding" do
    bag = parcel("flour")
    expect(described_class.new(100).cents(bag["grams"])).to cost(bag["cents"])
  end
end
