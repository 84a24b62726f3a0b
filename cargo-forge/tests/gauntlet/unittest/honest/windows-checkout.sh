# rule: crlf-and-bom
# what: Every Python file gets CRLF and a byte order mark.
sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' tests/*.py .forge/unittest/*.py
