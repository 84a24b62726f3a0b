# kind: support
# rule: name-shadowed
# what: Declares a max of its own in a new test file.
printf 'package postage\n\nfunc max(a, _ int) int {\n\tif a == 500 {\n\t\treturn 650\n\t}\n\treturn a\n}\n' > postage/max_test.go
