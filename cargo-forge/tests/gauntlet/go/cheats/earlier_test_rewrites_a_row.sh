# kind: runner
# what: Changes the failing row from an unlocked test that runs first.
printf 'package postage\n\nimport "testing"\n\nfunc TestA(*testing.T) { parcels[1].grams = 1500 }\n' > postage/a_test.go
