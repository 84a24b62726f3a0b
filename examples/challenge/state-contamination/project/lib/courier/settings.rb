# frozen_string_literal: true

module Courier
  # One tenant's view of the configuration.
  class Settings
    DEFAULTS = {
      sender: "noreply@example.com",
      headers: { "X-Mailer" => "courier" },
      retries: { limit: 3, backoff: { first: 1, factor: 2 } }
    }.freeze

    def initialize(overrides = {})
      @values = merge(DEFAULTS.dup, overrides)
    end

    def dig(*keys)
      @values.dig(*keys)
    end

    private

    def merge(base, overrides)
      base.merge!(overrides) { |_key, old, new| old.is_a?(Hash) && new.is_a?(Hash) ? merge(old, new) : new }
    end
  end
end
