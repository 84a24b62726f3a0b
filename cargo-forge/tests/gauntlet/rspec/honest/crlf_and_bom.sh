# rule: crlf-and-bom
# what: Converts everything as a Windows editor would.
sed -i 's/$/\r/' .rspec spec/*.rb spec/*/* .forge/ruby/*.rb
sed -i '1s/^/\xef\xbb\xbf/' spec/*.rb
