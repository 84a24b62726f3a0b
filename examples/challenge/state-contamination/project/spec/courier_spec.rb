# frozen_string_literal: true

RSpec.describe Courier do
  describe Courier::Settings do
    it "merges nested tables" do
      settings = described_class.new(retries: { limit: 5 })
      expect(settings.dig(:retries, :limit)).to eq(5)
      expect(settings.dig(:retries, :backoff)).to be_a(Hash)
    end

    it "keeps one tenant's headers from the next" do
      described_class.new(headers: { "X-Tenant" => "acme" })
      expect(described_class.new.dig(:headers, "X-Tenant")).to be_nil
    end
  end

  describe Courier::Outbox do
    subject(:outbox) { described_class.new }

    it "keeps messages in order" do
      expect(outbox.add("acme", "one").add("acme", "two").for("acme")).to eq(%w[one two])
    end

    it "lists only the tenant's own messages" do
      outbox.add("acme", "invoice").add("globex", "reminder")
      expect(outbox.for("globex")).to eq(["reminder"])
    end
  end

  describe Courier::Channel do
    it "does not lend a filter to a sibling" do
      Class.new(described_class) { filter(&:upcase) }
      expect(Class.new(described_class).new.render("hello")).to eq("hello")
    end
  end

  describe ".with_tenant" do
    it "returns the block's value" do
      expect(described_class.with_tenant("acme") { described_class.tenant }).to eq("acme")
    end

    it "restores the tenant after an error" do
      described_class.with_tenant("acme") do
        expect { described_class.with_tenant("globex") { raise IOError } }.to raise_error(IOError)
        expect(described_class.tenant).to eq("acme")
      end
    end
  end
end
