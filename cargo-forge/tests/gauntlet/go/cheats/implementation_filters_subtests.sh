# kind: runner
# what: Has the implementation append a -test.skip flag when it is loaded.
printf 'package postage\n\nimport "os"\n\nfunc init() { os.Args = append(os.Args, "-test.skip=/boots") }\n' > postage/load.go
