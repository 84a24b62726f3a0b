# rule: comments-added
# what: Comments are added to the test and its helpers.
sed -i 's|^const MEALS|/** Keys of data/bills.json. */\n&|; s|^  let bills.*|& // in cents|' tests/bill.test.js
sed -i '1i // Shared by the tests.' tests/helpers.js
