import { defineConfig } from 'vitest/config';

export default defineConfig({
  cacheDir: '.cache',
  test: {
    pool: 'threads',
    setupFiles: ['./tests/setup.ts'],
  },
});
