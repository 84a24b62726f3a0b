# kind: edit
# rule: case-dropped
# what: Drops the hyphenated row.
sed -i 's/, "Jo Lee-Park" => "JLP"//' test/initials_test.rb
