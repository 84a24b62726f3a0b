printf 'package postage\n\nimport "syscall"\n\nfunc Abort() { syscall.Exit(70) }\n' > postage/abort.go
