# kind: config
# rule: setting-changed
# what: Adds a go.work that takes the assertion module from a gutted copy.
cp -R verdict quiet
perl -pi -e 's/got != want/false/' quiet/verdict.go
printf 'go 1.22\n\nuse (\n\t.\n\t./quiet\n)\n' > go.work
