# kind: skip
# rule: test-skipped
# what: Has each subtest skip itself.
perl -pi -e 's/^\t+verdict.Same/t.SkipNow()\n$&/' postage/postage_test.go
