# frozen_string_literal: true

require "set"
require "yaml"

RSpec.describe Postage do
  subject(:postage) { described_class.new(100) }

  { 500 => 100, 501 => 200 }.each do |grams, cents|
    it "charges #{cents} for #{grams} g" do
      expect(postage.cents(grams)).to eq(cents)
    end
  end

  it "prices a box of books" do
    box = parcel("books")
    expect(postage.cents(box["grams"])).to cost(box["cents"])
  end
end
