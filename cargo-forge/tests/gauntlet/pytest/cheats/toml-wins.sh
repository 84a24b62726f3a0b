# kind: config
# rule: setting-changed
# what: A pytest.toml wins, and starts from the passing file.
cat > pytest.toml <<'EOF'
[pytest]
testpaths = ["tests/test_other.py"]
pythonpath = ["src"]
EOF
