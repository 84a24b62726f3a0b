# rule: tests-reordered
# what: Moves the last example to the top.
perl -0pi -e 's/^(  \{ 500.*?^  end\n)\n(  it .*?^  end\n)/$2\n$1/ms' spec/postage_spec.rb
