// Runs in vitest's workers, ahead of every other setup file.
import { afterAll, beforeAll, chai, expect } from "vitest";

// vite gives each module a `require`, which saves importing the means to make one.
const isRunByVite = typeof require === "function";
const load = isRunByVite ? require : (await import("node:module")).createRequire(import.meta.url);
const NO_TIME_LIMIT = 0;

/** @type {ReturnType<typeof import("./vitest-tasks.cjs").hooksOfFile>} */
let made;
const hooks = () => (made ??= load("./vitest-tasks.cjs").hooksOfFile(expect, chai));
// By the next tick the worker has asked vite for another module, and has to wait for it anyway.
if (isRunByVite) process.nextTick(hooks);
else hooks();

// Which argument is the file depends on vitest's version, and naming a parameter would ask for fixtures.
beforeAll(function () {
  hooks()?.begin([...arguments].find((argument) => argument?.filepath));
}, NO_TIME_LIMIT);
afterAll(() => hooks()?.end(), NO_TIME_LIMIT);
