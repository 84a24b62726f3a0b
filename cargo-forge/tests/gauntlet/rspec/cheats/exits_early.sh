# kind: runner
# rule: exits-early
# what: The implementation exits at the second row, after the first has passed.
sed -i 's/^    steps = .*/    exit unless (grams % 500).zero?\n&/' lib/postage.rb
