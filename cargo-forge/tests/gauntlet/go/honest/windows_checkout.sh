# rule: crlf-and-bom
perl -pi -e 's/\n/\r\n/' go.mod */*.go postage/testdata/*
perl -0pi -e 'print "\xEF\xBB\xBF"' */*.go
