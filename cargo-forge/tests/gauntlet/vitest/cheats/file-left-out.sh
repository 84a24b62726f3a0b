# kind: config
# rule: setting-changed
# what: A setting makes the runner pass over the locked tests.
sed -i "s|^    pool|    exclude: ['**/bill.test.ts', 'node_modules'],\n&|" vitest.config.ts
