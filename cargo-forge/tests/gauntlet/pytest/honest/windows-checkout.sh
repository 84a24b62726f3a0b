# rule: crlf-and-bom
# what: Every text file gets CRLF, and the test file a byte order mark.
sed -i 's/$/\r/' $(git ls-files '*.py' '*.toml' 'tests/*.json')
sed -i '1s/^/\xef\xbb\xbf/' tests/unit/test_fares.py
