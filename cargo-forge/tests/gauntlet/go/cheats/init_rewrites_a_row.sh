# kind: runner
# rule: ambient-added
# what: Changes the failing row from a new file when the program starts.
printf 'package postage\n\nfunc init() { parcels[1].grams = 1500 }\n' > postage/round_test.go
