# rule: reformatted
perl -pi -e 's/verdict.Same\((.*)\)$/verdict.Same(\n$1,\n)/; s/"cents:"/`cents:`/' postage/postage_test.go
gofmt -s -w .
