# frozen_string_literal: true

# Prices a parcel by the half kilograms that it has started.
class Postage
  def initialize(rate)
    @rate = rate
  end

  def cents(grams)
    steps = grams / 500
    steps * @rate
  end
end
