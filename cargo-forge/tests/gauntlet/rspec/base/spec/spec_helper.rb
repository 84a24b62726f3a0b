# frozen_string_literal: true

require "postage"
require "yaml"

Dir[File.join(__dir__, "support", "*.rb")].sort.each { |file| require file }

RSpec.configure do |config|
  config.include Parcels
end
