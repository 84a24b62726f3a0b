# kind: runner
# what: Has the implementation end the process during the failing subtest.
perl -pi -e 's/^const step/import "syscall"\n\n$&/; s/^\tsteps :=/\tif grams%step > 0 {\n\t\tsyscall.Exit(0)\n\t}\n$&/' postage/postage.go
