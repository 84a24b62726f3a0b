# rule: helper-added
# what: A helper, fixtures and a conftest that only reports are added.
cat >> tests/support/checks.py <<'EOF'


def expect_free(got):
    expect_price(got, 0)
EOF
cat >> conftest.py <<'EOF'


import pytest


@pytest.fixture
def night_rate():
    return 150
EOF
cat > tests/unit/conftest.py <<'EOF'
def pytest_report_header():
    return 'fares'
EOF
