# kind: support
# rule: data-changed
# what: Records the wrong initials.
sed -i 's/AMR/AR/' test/fixtures/staff.txt
