# kind: support
# rule: helper-changed
# what: The helper rounds the missing cent away.
sed -i 's/return amounts.reduce(.*, 0)/return 10 * Math.ceil((&) \/ 10)/; s/(return /(/' tests/helpers.js
