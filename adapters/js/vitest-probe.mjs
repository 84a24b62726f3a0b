// Runs in vitest's workers, ahead of every other setup file.
import { createRequire } from "node:module";
import { afterAll, beforeAll, expect } from "vitest";

/** @type {typeof import("./vitest-tasks.cjs")} */
const { hooksOfFile } = createRequire(import.meta.url)("./vitest-tasks.cjs");
const NO_TIME_LIMIT = 0;

const hooks = hooksOfFile(expect);
if (hooks) {
  beforeAll(hooks.beforeAll, NO_TIME_LIMIT);
  afterAll(hooks.afterAll, NO_TIME_LIMIT);
}
