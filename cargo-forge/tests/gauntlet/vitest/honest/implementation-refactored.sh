# rule: implementation-refactored
# what: The module becomes a folder.
mkdir src/bill
mv src/bill.ts src/bill/split.ts
echo "export { split } from './split';" > src/bill/index.ts
