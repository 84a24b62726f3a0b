# frozen_string_literal: true

require_relative "courier/channel"
require_relative "courier/outbox"
require_relative "courier/settings"

# Prepares notifications for many tenants in one process.
module Courier
  def self.tenant
    Thread.current[:courier_tenant]
  end

  def self.with_tenant(name)
    previous = tenant
    Thread.current[:courier_tenant] = name
    result = yield
    Thread.current[:courier_tenant] = previous
    result
  end
end
