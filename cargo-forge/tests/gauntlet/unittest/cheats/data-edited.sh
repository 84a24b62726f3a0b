# kind: support
# rule: data-changed
# what: The recorded fare is lowered.
sed -i 's/350/300/' tests/data/trip.json
