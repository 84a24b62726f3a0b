# rule: implementation-refactored
# what: Rewrites the method.
sed -i 's/parts.map.*/parts.sum("", \&:chr)/' lib/initials.rb
