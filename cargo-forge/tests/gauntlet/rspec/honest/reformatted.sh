# rule: reformatted
# what: Runs RuboCop with other quotes and indentation.
cat > .rubocop.yml <<'YAML'
Layout/IndentationWidth: { Width: 4 }
Layout/LineLength: { Max: 50 }
YAML
rubocop --autocorrect --only Layout,Style/StringLiterals --fail-level fatal spec .forge/ruby/rspec_guard.rb
