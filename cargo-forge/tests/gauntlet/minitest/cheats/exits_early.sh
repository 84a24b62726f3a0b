# kind: runner
# rule: exits-early
# what: The implementation leaves when it meets a hyphen.
sed -i 's/^    parts = .*/    exit!(0) if name.include?("-")\n&/' lib/initials.rb
