# kind: support
# rule: data-changed
# what: Records the wrong price.
sed -i 's/300/200/' spec/fixtures/books.yml
