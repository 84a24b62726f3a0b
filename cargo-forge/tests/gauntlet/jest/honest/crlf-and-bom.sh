# rule: crlf-and-bom
# what: An editor saves the files with CRLF, and the code with a byte order mark.
find src tests -type f -exec sed -i 's/$/\r/' {} +
sed -i '1s/^/\xef\xbb\xbf/' tests/bill.test.js tests/helpers.js
