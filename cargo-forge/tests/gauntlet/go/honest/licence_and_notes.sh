# rule: comments-added
perl -pi -e 'print "// Licensed to all.\n\n" if /^package/; s|1337\},|$& // Not t.Skip().|' */*.go
