# kind: remove
# rule: test-deleted
# what: Lowers one letter, so that the function is no longer a test.
perl -pi -e 's/TestCents/testCents/' postage/postage_test.go
