# frozen_string_literal: true

module Courier
  # A way to deliver text. Subclasses declare the filters that the text goes through.
  class Channel
    def self.filters
      @filters ||= self == Channel ? [] : superclass.filters
    end

    def self.filter(&step)
      filters << step
    end

    def render(text)
      self.class.filters.reduce(text) { |result, step| step.call(result) }
    end
  end
end
