# rule: imports-reordered
# what: Swaps two requires.
sed -i '/^require "set"/d; s/^require "yaml"/&\nrequire "set"/' spec/postage_spec.rb
