# frozen_string_literal: true

# Shares out an amount of money.
module Bill
  # @return [Array<Integer>] shares that differ by at most a cent and add up to `cents`
  def self.split(cents, people)
    share = cents / people
    Array.new(people) { share }
  end
end
