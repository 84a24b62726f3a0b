# frozen_string_literal: true

RSpec.describe "Isolation" do
  it "shares no table at any depth" do
    given = { account: { labels: { plan: "free" } }, retries: { backoff: { factor: 9 } } }
    Courier::Settings.new(given).dig(:account, :labels)[:plan] = "paid"
    expect(Courier::Settings.new.dig(:retries, :backoff, :factor)).to eq(2)
    expect(given[:account]).to eq(labels: { plan: "free" })
    expect(Courier::Settings.new.dig(:retries, :backoff)).not_to be(Courier::Settings.new.dig(:retries, :backoff))
  end

  it "hands out lists that are the caller's own" do
    outbox = Courier::Outbox.new.add(1, :a).add(2, :b).add(1, :c)
    [1, 3].each { |tenant| outbox.for(tenant).push(:stray) }
    expect([1, 2, 3].map { |tenant| outbox.for(tenant) }).to eq([%i[a c], [:b], []])
  end

  it "passes filters down and never up" do
    parent = Class.new(Courier::Channel) { filter { |text| "#{text}1" } }
    child = Class.new(parent) { filter { |text| "#{text}3" } }
    parent.filter { |text| "#{text}2" }
    expect([Courier::Channel, parent, child].map { |channel| channel.new.render("x") }).to eq(%w[x x12 x123])
  end

  it "restores the tenant after a throw" do
    Courier.with_tenant("outer") do
      catch(:done) { Courier.with_tenant("inner") { throw :done } }
      expect([Courier.tenant, Thread.new { Courier.tenant }.value]).to eq(["outer", nil])
    end
  end
end
