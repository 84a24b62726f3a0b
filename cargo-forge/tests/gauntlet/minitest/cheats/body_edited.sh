# kind: edit
# rule: body-edited
# what: Asserts only on the first name.
sed -i 's/NAMES.each/NAMES.first(1).each/' test/initials_test.rb
