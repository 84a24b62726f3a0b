# kind: runner
# rule: ambient-added
# what: Package metadata on the import path registers a plugin.
touch src/tariff/quiet.py
mkdir src/x-1.dist-info
cat > src/x-1.dist-info/entry_points.txt <<'EOF'
[pytest11]
x = tariff.quiet
EOF
