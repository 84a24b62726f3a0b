# rule: helper-added
printf '\nfunc Positive(t testing.TB, got int) { Same(t, min(got, 1), 1) }\n' >> verdict/verdict.go
printf '\nvar spare = strings.Fields("lamp rug")\n' >> postage/prices_test.go
echo 'lamp 950' > postage/testdata/spring.txt
