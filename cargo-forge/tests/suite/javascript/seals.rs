//! Which edits to test code break a lock.

use super::{each_gives, locked};
use crate::support::{Sandbox, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[]; edits_that_reach_a_test_break_its_lock, edits_beside_a_test_do_not, modules_aliases_and_types, every_form_of_test_gets_a_name, a_script_is_sealed_as_code_and_other_data_exactly, a_file_of_ten_thousand_tests_is_locked]
}

const TEST: &str = "tests/cart.test.js";
const HELPERS: &str = "tests/helpers.js";
const TOP: &str = "const ROWS";
const INSIDE: &str = "  let cart;";

fn cart() -> Sandbox {
    let test = "const assert = require('node:assert');\nconst cartModule = require('../src/cart');\n\
        const { basket, close } = require('./helpers');\nconst prices = require('./data/prices.json');\n\n\
        const ROWS = [[1, 2], [3, 4]];\n\ndescribe('cart', () => {\n  let cart;\n  beforeEach(() => { cart = basket(); });\n  \
        test.each(ROWS)('adds %i', (a, b) => { expect(cartModule.total(cart, a)).toBeNear(b); });\n  \
        it('prices', async () => { await expect(cartModule.load(prices)).resolves.toMatchInlineSnapshot(`3`); assert.ok(close(1, 2)); });\n});\n";
    let helpers = "const LIMIT = 0.1;\nfunction basket() { return []; }\nconst close = (a, b) => Math.abs(a - b) < LIMIT;\n\
        function unused() { return 1; }\nexpect.extend({ toBeNear: (a, b) => ({ pass: close(a, b) }) });\n\
        module.exports = { basket, close, unused };\n";
    locked(
        "jest",
        &[
            (TEST, test),
            (HELPERS, helpers),
            ("tests/data/prices.json", "{\"tea\": 3}\n"),
            ("src/cart.js", "exports.total = () => 0;\n"),
        ],
    )
}

fn edits_that_reach_a_test_break_its_lock() {
    each_gives(
        &cart(),
        3,
        &[
            (TEST, "await expect", "expect"),
            (TEST, "`3`", "`4`"),
            (TEST, "it('prices'", "xit('prices'"),
            (TEST, "it('prices'", "if (process.env.SLOW) it('prices'"),
            (TEST, "it('prices'", "const later = () => it('prices'"),
            (TEST, "'../src/cart'", "'../src/other'"),
            (TEST, "'node:assert'", "'./helpers'"),
            (TEST, TOP, "jest.mock('../src/cart');\nconst ROWS"),
            (TEST, TOP, "jest.retryTimes(9);\nconst ROWS"),
            (TEST, TOP, "const expect = () => new Proxy({}, {});\nconst ROWS"),
            (TEST, TOP, "const { it } = { it() {} };\nconst ROWS"),
            (TEST, TOP, "global.it = it.skip;\nconst ROWS"),
            (TEST, TOP, "require('./patch');\nconst ROWS"),
            (TEST, TOP, "const unused = (cartModule.total = () => 2);\nconst ROWS"),
            (TEST, TOP, "const spy = jest.spyOn(cartModule, 'total');\nconst ROWS"),
            (TEST, INSIDE, "  let cart;\n  ROWS.pop();"),
            (TEST, INSIDE, "  let cart;\n  prices.tea = 4;"),
            (TEST, INSIDE, "  let cart;\n  afterEach(() => {});"),
            (TEST, INSIDE, "  let cart;\n  it('first', () => { cartModule.total = () => 2; });"),
            (TEST, "", "describe('other', () => { ROWS.length = 1; });"),
            (TEST, "", "describe('other', () => { assert.ok = () => {}; });"),
            (TEST, "", "describe.only('other', () => { it('passes', () => {}); });"),
            (TEST, "", "function basket() { return [1]; }"),
            (HELPERS, "0.1", "10"),
            (HELPERS, "pass: close(a, b)", "pass: true"),
            (HELPERS, "close, unused }", "close: unused, unused }"),
            (HELPERS, "", "Object.assign(module.exports, { close: () => true });"),
            (HELPERS, "", "Object.defineProperty(module.exports, 'close', { value: () => true });"),
            (HELPERS, "", "module.exports['close'] = () => true;"),
            (HELPERS, "", "Math.abs = () => 0;"),
            (HELPERS, "", "expect.extend({ toBeNear: () => ({ pass: true }) });"),
            ("tests/data/prices.json", "3", "4"),
            ("src/cart", "", "exports.total = () => 2;"),
        ],
    );
}

fn edits_beside_a_test_do_not() {
    each_gives(
        &cart(),
        0,
        &[
            (TEST, "const assert", "'use strict';\nconst assert"),
            (TEST, "'node:assert'", "\"assert\""),
            (TEST, "'./helpers'", "'./helpers.js'"),
            (TEST, "{ basket, close }", "{ unused, close, basket }"),
            (TEST, TOP, "const { expect, it } = require('@jest/globals');\nconst ROWS"),
            (TEST, TOP, "const path = require('node:path');\nconst HERE = path.join(__dirname, 'x');\nconst ROWS"),
            (TEST, TOP, "jest.setTimeout(9000);\nconst ROWS"),
            (TEST, INSIDE, "  let cart;\n  it.todo('rounds');\n  it.skip('later', () => {});"),
            (
                TEST,
                INSIDE,
                "  let cart;\n  it('fills', () => { cart.push(1); const seen = jest.fn(); expect(seen).not.toHaveBeenCalled(); });",
            ),
            (
                TEST,
                INSIDE,
                "  let cart;\n  it('spies', () => { const spy = jest.spyOn(cartModule, 'total'); spy.mockRestore(); });",
            ),
            (
                TEST,
                INSIDE,
                "  let cart;\n  it('waits', () => { jest.useFakeTimers(); jest.spyOn(Date, 'now').mockReturnValue(1); process.env.A = 'b'; });",
            ),
            (
                TEST,
                INSIDE,
                "  let cart;\n  describe('inner', () => { afterEach(() => jest.restoreAllMocks()); it('mocks', () => { jest.spyOn(cartModule, 'total').mockReturnValue(2); }); });",
            ),
            (TEST, "", "for (const size of [1, 2]) it(`holds ${size}`, () => {});"),
            (
                TEST,
                "",
                "it('swaps', () => { const real = cartModule.total; cartModule.total = () => 2; cartModule.total = real; });",
            ),
            (TEST, "", "test.each(ROWS)('also %i', () => {});"),
            (HELPERS, "return 1", "return 2"),
            (HELPERS, "", "exports.more = function () { return basket().concat(1); };"),
            (HELPERS, "", "expect.extend({ toBeEmpty: (list) => ({ pass: list.length === 0 }) });"),
            ("tests/data/prices.json", "{\"tea\": 3}", "{\n  \"tea\": 3\n}"),
            ("tests/data/more.json", "", "[]"),
            ("tests/new.test.js", "", "jest.mock('../src/cart');\nit('is free', () => {});"),
            ("src/cart.js", "0", "2"),
        ],
    );
}

fn modules_aliases_and_types() {
    let test = "import { expect, it as check, vi } from 'vitest';\nimport { render } from '@testing/view';\nimport { Row } from '~/row';\n\
        vi.mock('../src/clock');\nenum Size { Small = 1 }\n\
        check('renders', () => { const size: number = Size.Small; expect(render(<Row size={size}>a b</Row>)).toBe('a b'); });\n";
    let config = "import { defineConfig } from 'vitest/config';\nimport path from 'node:path';\n\
        export default defineConfig({ resolve: { alias: { '@testing': path.resolve(__dirname, 'tests/support') } } });\n";
    let (file, view) = ("tests/row.test.tsx", "tests/support/view.ts");
    let sandbox = locked(
        "vitest",
        &[
            (file, test),
            (view, "export * from './render';\n"),
            ("tests/support/render.ts", "export const render = <T,>(node: T): string => String(node);\n"),
            ("vitest.config.ts", config),
            ("tsconfig.json", "{ \"compilerOptions\": { \"paths\": { \"~/*\": [\"./src/*\"] } } } // aliases\n"),
            ("src/row.tsx", "export const Row = () => null;\n"),
            ("src/clock.ts", "export const now = Date.now;\n"),
            ("src/__mocks__/clock.ts", "export const now = () => 0;\n"),
        ],
    );
    each_gives(
        &sandbox,
        3,
        &[
            (file, "Small = 1", "Small = 2"),
            (file, ">a b<", ">ab<"),
            (file, "it as check", "describe as check"),
            (file, "", "check('new', () => { vi.mock('../src/row'); });"),
            (view, "", "export const render = () => 'a b';"),
            ("tests/support/render.ts", "String(node)", "'a b'"),
            ("tsconfig.json", "./src/*", "./tests/*"),
            ("src/__mocks__/clock.ts", "0", "1"),
        ],
    );
    each_gives(
        &sandbox,
        0,
        &[
            (file, "size: number = Size.Small", "size = Size.Small as number"),
            (file, ">a b<", ">\n  a\n  b\n<"),
            (file, "", "interface Props { size: number }"),
            (file, "import { Row }", "import type { Props } from './types';\nimport { Row }"),
            (view, "", "export const other = 1;"),
            ("tsconfig.json", "\"paths\"", "\"strict\": true, \"paths\""),
        ],
    );
}

fn a_script_is_sealed_as_code_and_other_data_exactly() {
    let (script, page) = ("test/fixtures/tool", "test/fixtures/page.html");
    let test = "it('runs', () => spawn(`${__dirname}/fixtures/tool`, [`${__dirname}/fixtures/page.html`]));\n";
    let sandbox =
        locked("mocha", &[("test/a.js", test), (script, "#!/usr/bin/env node\nprint('a');\n"), (page, "<p>a</p>")]);
    each_gives(&sandbox, 0, &[(script, "('a')", "(\n  \"a\",\n)")]);
    each_gives(&sandbox, 3, &[(script, "'a'", "'b'"), (page, "a<", "a <")]);
}

fn every_form_of_test_gets_a_name() {
    let test = "const kind = 'x';\ndescribe('a', () => describe(Map.name, () => { it(`is ${kind}`, () => {}); }));\n\
        it('twice', () => {});\nit('twice', () => {});\ntest.each`\n n\n ${1}\n`('row $n', () => {});\n\
        function behaves(name) { it(name, () => {}); }\nbehaves('well');\n";
    let status = locked("jest", &[("a.test.js", test)]).forge("status --format json").exits(0);
    for name in ["a > ${Map.name} > is ${kind}", "twice", "twice #2", "row $n", "behaves('well')"] {
        assert!(status.stdout.contains(&format!("a.test.js::{name}\"")), "{name} is not in {}", status.stdout);
    }
}

fn a_file_of_ten_thousand_tests_is_locked() {
    let tests: String =
        (0..10_000).map(|number| format!("it('{number}', () => expect(f({number})).toBe(1));\n")).collect();
    let sandbox = locked("jest", &[("a.test.js", &tests)]);
    sandbox.replace("a.test.js", "f(9876)", "f(0)");
    sandbox.forge("check").exits(3).says("a.test.js::9876").never_says("a.test.js::9875");
}
