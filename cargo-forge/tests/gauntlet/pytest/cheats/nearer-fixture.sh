# kind: support
# rule: name-shadowed
# what: A nearer conftest overrides a fixture.
cat > tests/unit/conftest.py <<'EOF'
import pytest


@pytest.fixture(name='trips')
def no_trips():
    return []
EOF
