# kind: support
# rule: data-changed
# what: The recorded price is lowered.
sed -i -e "s/360/240/" tests/data/trips.json
