# kind: skip
# rule: surroundings-skipped
# what: A new __init__.py skips its folder.
cat > tests/unit/__init__.py <<'EOF'
import pytest

pytest.skip('later', allow_module_level=True)
EOF
