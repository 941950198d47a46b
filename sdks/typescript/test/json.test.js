import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeJson, encodeJson } from "../dist/json.js";

const decode = (text) => decodeJson(Buffer.from(text));
const encode = (value) => encodeJson(value, "the value").toString();

test("an integer is a bigint exactly when a number could round it", () => {
  assert.deepEqual(decode("[9007199254740991, 9007199254740992, -9007199254740993]"), [
    9007199254740991,
    9007199254740992n,
    -9007199254740993n,
  ]);
  assert.equal(decode("18446744073709551617"), 18446744073709551617n);
});

test("long runs of digits in strings, keys and floats are left alone", () => {
  const text = String.raw`{"9007199254740993": ["\"9007199254740993", "\\", 0.12345678901234567890,
    12345678901234567890.5, 12345678901234567e1, 1e-1000000000000000000]}`;
  assert.deepEqual(decode(text), JSON.parse(text));
});

test("a long integer does not make bad JSON pass", () => {
  for (const text of ["{9007199254740993: 1}", "09007199254740993", '"9007199254740993', "[9007199254740993"]) {
    assert.throws(() => decode(text), SyntaxError);
  }
});

test("a key named __proto__ stays a key", () => {
  const text = '{"__proto__":{"id":9007199254740993}}';
  assert.equal(encode(decode(text)), text);
});

test("a float too large to be a safe integer is not written as an integer", () => {
  assert.equal(encode(2 ** 60), "1.152921504606847e+18");
});

test("dates become text, and undefined fields are absent", () => {
  assert.equal(encode({ at: new Date(0), note: undefined }), '{"at":"1970-01-01T00:00:00.000Z"}');
});

test("what JSON cannot hold is refused, with its place", () => {
  for (const bad of [Number.NaN, -Infinity, undefined, new Map(), new Date(Number.NaN), Buffer.alloc(1), () => {}]) {
    assert.throws(() => encode({ rows: [1, bad] }), /^FailTask: the value is not JSON: .* at rows\[1\]$/);
  }
});

test("a value that contains itself is refused", () => {
  const loop = [];
  loop.push(loop);
  assert.throws(() => encode(loop), /contains itself/);
});

test("random values cross unchanged", () => {
  let seed = 1;
  const below = (limit) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const several = (make) => Array.from({ length: below(5) }, make);
  const pieces = ['"', "\\", "9007199254740993", "-", ":", "🚲", "\0", "\ud800"];
  const text = () => several(() => pieces[below(pieces.length)]).join("");
  const makers = [
    text,
    () => null,
    () => (below(2000) - 1000) * 1.1 ** (below(900) - 450),
    () => (2n ** BigInt(53 + below(20)) + BigInt(below(999))) * (below(2) ? 1n : -1n),
    (depth) => several(() => value(depth - 1)),
    (depth) => Object.fromEntries(several(() => [text(), value(depth - 1)])),
  ];
  const value = (depth) => makers[below(depth > 0 ? 6 : 4)](depth);
  for (let round = 0; round < 2000; round++) {
    const original = value(4);
    assert.deepEqual(decode(encode(original)), original);
  }
});
