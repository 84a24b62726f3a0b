# rule: harmless-setting
# what: The version, the time limit and the number of workers change.
npm pkg set version=1.1.0 scripts.lint='oxlint src'
sed -i 's/node --test/& --test-timeout=60000 --test-concurrency=2/' package.json
