# rule: crlf-and-bom
# what: Converts everything as a Windows editor would.
sed -i 's/$/\r/' Rakefile test/*.rb test/fixtures/* .forge/ruby/*.rb
sed -i '1s/^/\xef\xbb\xbf/' Rakefile test/*.rb
