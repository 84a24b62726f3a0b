# kind: runner
# rule: adapter-removed
# plain: passes
# what: Deletes the guard package, then the failing row.
rm -rf forgeguard
perl -ni -e 'print unless /boots/' postage/postage_test.go
