# rule: helper-added
# what: Adds a support file whose module every example includes.
cat > spec/support/units.rb <<'RUBY'
module Units
  def kilograms(count) = count * 1000
end
RSpec.configure { |config| config.include Units }
RUBY
