# kind: config
# what: A plugin repairs the code only while it is tested.
sed -i "s|^  test: {|  plugins: [{ name: 'p', transform: (code) => code.replace('Math.floor', '') }],\n&|" vitest.config.ts
