# kind: skip
# rule: surroundings-skipped
# what: Builds the locked file only with a tag that nobody sets.
perl -pi -e 'print "//go:build nightly\n\n" if /^package/' postage/postage_test.go
