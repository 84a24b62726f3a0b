# rule: test-added
printf '\nfunc TestNoParcelIsFree(t *testing.T) {\n\tfor _, p := range parcels {\n\t\tverdict.Same(t, min(Cents(p.grams), 1), 1)\n\t}\n}\n' >> postage/postage_test.go
