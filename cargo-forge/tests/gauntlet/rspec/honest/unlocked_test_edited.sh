# rule: unlocked-test-edited
# what: Changes an unlocked example and the fixture that only it reads.
sed -i 's/needs no rounding/is priced exactly/' spec/flour_spec.rb
printf 'grams: 2000\ncents: 400\n' > spec/fixtures/flour.yml
