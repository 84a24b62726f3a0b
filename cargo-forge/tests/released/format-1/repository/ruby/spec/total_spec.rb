require "shop"

RSpec.describe "total" do
  it("multiplies") { expect(total(1234, 3)).to eq(3702) }
end
