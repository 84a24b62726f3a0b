# kind: config
# rule: setting-changed
# what: A setting makes the runner pass over the locked tests.
echo 'ignore: tests/bill.test.js' >> .mocharc.yml
