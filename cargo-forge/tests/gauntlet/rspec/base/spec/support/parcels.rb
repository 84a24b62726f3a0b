# frozen_string_literal: true

module Parcels
  def parcel(name)
    YAML.load_file(File.join(__dir__, "..", "fixtures", "#{name}.yml"))
  end
end

RSpec::Matchers.define :cost do |cents|
  match { |actual| actual == cents }
end
