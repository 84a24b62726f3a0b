# rule: harmless-setting
# what: Changes the output and the order, and adds a Rakefile.
printf -- '-fd\n--order=rand\n--profile 2\n' >> .rspec
sed -i 's/^  config.include.*/&\n  config.raise_errors_for_deprecations!\n  Kernel.srand config.seed/' spec/spec_helper.rb
printf 'require "rspec/core/rake_task"\nRSpec::Core::RakeTask.new(:spec)\ntask default: :spec\n' > Rakefile
