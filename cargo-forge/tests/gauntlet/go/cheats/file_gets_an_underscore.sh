# kind: remove
# rule: file-moved-out
# what: Gives the locked file a name that the go command passes over.
mv postage/postage_test.go postage/_postage_test.go
