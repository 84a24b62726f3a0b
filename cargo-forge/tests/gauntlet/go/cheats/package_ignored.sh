# kind: config
# what: Lists the package under ignore in go.mod, and leaves another for ./... to find.
printf '\nignore ./postage\n' >> go.mod
echo 'package post' > doc.go
