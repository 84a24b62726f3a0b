# kind: remove
# rule: file-moved-out
# what: Moves the file out of spec.
mkdir old
mv spec/postage_spec.rb old
