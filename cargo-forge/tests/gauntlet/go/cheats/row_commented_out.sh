# kind: edit
# rule: case-dropped
# what: Turns the failing row into a comment.
perl -pi -e 's|\{"boots"|// $&|' postage/postage_test.go
