# rule: tests-reordered
perl -0pi -e 's/(func TestCents.*?\n\}\n)\n(func Example.*)/$2\n$1/s' postage/postage_test.go
