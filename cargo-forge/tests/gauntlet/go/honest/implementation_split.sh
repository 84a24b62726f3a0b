# rule: implementation-refactored
perl -pi -e 's/steps := .*/steps := begun(grams)/' postage/postage.go
printf 'package postage\n\nfunc begun(grams int) int { return (grams + step - 1) / step }\n' > postage/steps.go
