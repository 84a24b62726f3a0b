# frozen_string_literal: true

module Courier
  # Messages that wait to be sent, by tenant.
  class Outbox
    def initialize
      @queues = Hash.new([])
    end

    def add(tenant, message)
      @queues[tenant] = @queues[tenant] << message
      self
    end

    def for(tenant)
      @queues[tenant]
    end
  end
end
