# rule: test-added
# what: A method, a function and a folder of tests are added.
cat >> tests/unit/test_fares.py <<'EOF'


    def test_free_rate(self):
        self.assertEqual(fare(5, 0), 0)


@pytest.mark.parametrize('rate', [1, 2])
def test_one_kilometre(rate):
    assert fare(1000, rate) == rate
EOF
mkdir checks
cp tests/test_other.py checks/test_more.py
sed -i -e "s/^testpaths = \[/&\"checks\", /" pyproject.toml
