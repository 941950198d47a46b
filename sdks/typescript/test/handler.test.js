import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as classic from "zod";
import * as mini from "zod/mini";
import * as oldest from "zod-oldest";
import { Catalogue } from "../dist/catalogue.js";
import { TaskFile, taskFile, taskTable } from "../dist/index.js";

const location = { file: "handlers.ts", line: 7 };
const BIG = "9007199254740993";

function load(options, run = () => {}) {
  return new Catalogue([{ options: { dagId: "dag", taskId: "task", ...options }, run, location }]);
}

function binder(schema) {
  const handler = load({ args: { value: schema } }).find("dag", "task");
  return (text) => handler.bind(text === undefined ? {} : { value: Buffer.from(text) }).value;
}

function sender(schema) {
  const handler = load({ returns: schema }).find("dag", "task");
  return (value) => JSON.parse(handler.encodeResult(value, { maxBytes: 0 }));
}

function schemasOf(schema) {
  const [{ parameters, returns }] = load({ args: { value: schema }, returns: schema }).description.handlers;
  return [parameters[0].schema, returns].map((text) => {
    const { $schema, ...rest } = JSON.parse(text);
    return rest;
  });
}

for (const [copy, z] of Object.entries({ "the SDK's own zod": classic, "another copy of zod": oldest })) {
  describe(`with ${copy}`, () => {
    test("a declared bigint is one whatever its size, in every kind of container", () => {
      const id = z.int64();
      const bind = binder(
        z.object({
          list: z.array(id.nullable()),
          pair: z.tuple([id], id),
          byName: z.record(z.string(), id),
          either: z.union([z.string(), id]),
          both: z.intersection(z.object({ a: id }), z.object({ b: id })),
          tagged: z.discriminatedUnion("kind", [z.object({ kind: z.literal(1), id })]),
          rest: z.object({}).catchall(id),
        }),
      );
      const text = `{"list": [1, null, ${BIG}], "pair": [2, 3], "byName": {"a": 4}, "either": 5,
        "both": {"a": 6, "b": 7}, "tagged": {"kind": 1, "id": 8}, "rest": {"x": 9}}`;
      assert.deepEqual(bind(text), {
        list: [1n, null, BigInt(BIG)],
        pair: [2n, 3n],
        byName: { a: 4n },
        either: 5n,
        both: { a: 6n, b: 7n },
        tagged: { kind: 1, id: 8n },
        rest: { x: 9n },
      });
    });

    test("recursive types decode at every depth, and are described by reference", () => {
      const ByGetter = z.object({
        id: z.int64(),
        get next() {
          return ByGetter.nullable();
        },
      });
      const ByLazy = z.lazy(() => z.object({ id: z.int64(), next: ByLazy.nullable() }));
      for (const schema of [ByGetter, ByLazy]) {
        assert.match(JSON.stringify(schemasOf(schema)), /"\$ref":"#/);
        const bind = binder(schema);
        assert.deepEqual(bind('{"id": 1, "next": {"id": 2, "next": null}}'), { id: 1n, next: { id: 2n, next: null } });
      }
    });

    test("a number takes a large integer only if nothing is lost", () => {
      const bind = binder(z.number());
      assert.equal(bind("100000000000000000000"), 1e20);
      assert.throws(() => bind(BIG), /would be rounded.*z\.int64/);
      assert.throws(() => binder(z.coerce.number())(BIG), /would be rounded/);
    });

    test("a union falls through to bigint when a number would round", () => {
      assert.deepEqual(binder(z.array(z.union([z.number(), z.bigint()])))(`[1, ${BIG}]`), [1, BigInt(BIG)]);
    });

    test("an absent field or item is refused by name", () => {
      assert.throws(() => binder(z.object({ id: z.int64() }))("{}"), /argument `value`.* id: .*expected bigint/);
      assert.throws(() => binder(z.tuple([z.int(), z.int()]))("[1]"), /argument `value`/);
      assert.throws(() => binder(z.unknown())(undefined), /argument `value` is missing/);
    });

    test("refinements and transforms run once, on the decoded value", () => {
      const seen = [];
      const schema = z
        .array(z.int64())
        .refine((ids) => seen.push(ids))
        .transform((ids) => new Set(ids));
      assert.deepEqual(binder(schema)("[1]"), new Set([1n]));
      assert.deepEqual(seen, [[1n]]);
    });

    test("a date is read from RFC 3339 text only", () => {
      const bind = binder(z.date());
      assert.deepEqual(bind('"1970-01-01T02:00:00+02:00"'), new Date(0));
      assert.throws(() => bind('"1"'), /expected date/);
    });

    test("each try gets a fresh default", () => {
      const bind = binder(z.array(z.int()).default(() => []));
      bind(undefined).push(1);
      assert.deepEqual(bind(undefined), []);
    });

    test("a bigint default is described exactly", () => {
      const [{ parameters }] = load({ args: { id: z.int64().default(BigInt(BIG)) } }).description.handlers;
      assert.equal(parameters[0].required, false);
      assert.equal(parameters[0].defaultValue.toString(), BIG);
      assert.equal(JSON.parse(parameters[0].schema).type, "integer");
    });

    test("only a record that its author closed is described as closed", () => {
      const open = z.object({ inner: z.object({}).optional() }).refine(() => true);
      assert.doesNotMatch(JSON.stringify(schemasOf(open)), /additionalProperties/);
      for (const schema of schemasOf(z.strictObject({}))) assert.equal(schema.additionalProperties, false);
    });

    test("a result that may be undefined is described as nullable", () => {
      const flags = { type: "array", items: { type: "boolean" } };
      assert.deepEqual(schemasOf(z.array(z.boolean()).optional()), [flags, { anyOf: [flags, { type: "null" }] }]);
      assert.deepEqual(schemasOf(z.void())[1], { type: "null" });
    });

    test("a schema does not refuse what the handler would take", () => {
      assert.deepEqual(schemasOf(z.coerce.number())[0], {});
      assert.deepEqual(schemasOf(z.string().regex(/eu/i))[0], { type: "string" });
    });

    test("a schema does not hold text to checks that run on other text", () => {
      const [trimmedFirst, trimmedLast] = [z.string().trim().max(2), z.string().min(2).trim()].map(schemasOf);
      assert.deepEqual(trimmedFirst, [{ type: "string" }, { type: "string", maxLength: 2 }]);
      assert.deepEqual(trimmedLast, [{ type: "string", minLength: 2 }, { type: "string" }]);
    });

    test("a preprocess is described as taking more than its schema", () => {
      const flag = { type: "boolean" };
      const schemas = schemasOf(z.preprocess((value) => value === "yes", z.boolean()));
      assert.deepEqual(schemas, [{ anyOf: [flag, { "x-validator": true }] }, flag]);
    });

    test("a union takes the record that drops the fewest fields, both ways", () => {
      const Guest = z.object({ name: z.string() });
      const Member = Guest.extend({ level: z.int() });
      const People = z.array(z.union([z.string(), Guest, Member, z.unknown()]));
      const people = ["a", { name: "b" }, { name: "c", level: 1 }, { name: "d", level: 2, other: 3 }];
      for (const got of [binder(People)(JSON.stringify(people)), sender(People)(people)]) {
        assert.deepEqual(got, [...people.slice(0, 3), { name: "d", level: 2 }]);
      }
      assert.throws(
        () => binder(z.array(z.union([Guest, Member])))('[{"name": 1}]'),
        z === oldest ? /\[0\]: / : /\[0\]\.name: /,
      );
      assert.throws(() => binder(z.union([Guest, Member]).refine(() => false, "no"))('{"name": "a"}'), /: no$/);
      assert.deepEqual(binder(z.object({ who: z.union([Guest, Member.optional()]) }))("{}"), {});
      assert.throws(() => binder(z.object({ who: z.union([Guest, Member]) }))("{}"), /who/);
    });

    test("a key that zod would drop from a map is refused", () => {
      assert.throws(() => binder(z.record(z.string(), z.int()))('{"__proto__": 1}'), /drop the key `__proto__`/);
    });

    test("a result is refused if a handler of its type would transform it again into another value", () => {
      const Reading = z.object({ share: z.number().transform((share) => share * 100) });
      assert.throws(() => sender(Reading)({ share: 0.25 }), /share: .* another value/);
      const Code = z.string().transform((code) => code.toUpperCase());
      const Length = z.string().transform((text) => text.length);
      assert.deepEqual(sender(z.tuple([Code, Length]))(["eu", "eu"]), ["EU", 2]);
    });

    test("a file may stand in a record, and is described with its media type", () => {
      const Report = z.object({ rows: z.nullable(taskFile("text/csv").describe("Rows")) });
      const reference = { $file: "/rows.csv", media_type: "text/csv" };
      assert.deepEqual(binder(Report)(JSON.stringify({ rows: reference })), {
        rows: new TaskFile("/rows.csv", "text/csv"),
      });
      assert.deepEqual(sender(Report)({ rows: new TaskFile("/rows.csv") }), { rows: reference });
      assert.throws(() => sender(Report)({ rows: reference }), /rows: expected a file/);
      for (const { properties } of schemasOf(Report)) {
        const expected = { type: "object", format: "file", contentMediaType: "text/csv", description: "Rows" };
        assert.deepEqual(properties.rows.anyOf[0], expected);
      }
    });

    test("a partial result is refused, naming the field", () => {
      const handler = load({ returns: z.object({ total: z.int() }) }).find("dag", "task");
      assert.throws(() => handler.encodeResult({}, { maxBytes: 0 }), /the result does not fit its type: total: /);
    });
  });
}

test("zod mini schemas work too", () => {
  assert.deepEqual(binder(mini.array(mini.int64()))("[1]"), [1n]);
  assert.deepEqual(schemasOf(mini.array(mini.int64()))[0], { type: "array", items: { type: "integer" } });
});

test("a codec is sent in the form that it reads when it is inverted, and refused when it is not", () => {
  const Percent = classic.codec(classic.number(), classic.number(), { decode: (n) => n / 100, encode: (n) => n * 100 });
  assert.equal(sender(classic.invertCodec(Percent))(0.25), 25);
  binder(classic.invertCodec(Percent));
  assert.equal(sender(classic.invertCodec(Percent).describe("A share"))(0.25), 25);
  assert.throws(() => sender(Percent)(0.25), /z\.invertCodec/);
});

test("a flood of faults is cut short", () => {
  assert.throws(() => binder(classic.array(classic.string()))(JSON.stringify(Array(1000).fill(1))), /; and 995 more$/);
});

test("a type that never ends is left open, with a notice", () => {
  const endless = () => classic.array(classic.lazy(endless));
  const { handlers, notices } = load({ args: { value: endless() } }).description;
  assert.equal(handlers[0].parameters[0].schema, undefined);
  assert.match(notices[0], /parameter `value` of dag.task is checked only at run time/);
});

test("a bad registration is a load error at its line", () => {
  const cases = [
    [{ taskId: "" }, /`taskId` must be a string/],
    [{ name: "send" }, /either a `name`, or/],
    [{ arguments: {} }, /`arguments` is not an option/],
    [{ args: classic.object({}) }, /`\.shape`/],
    [{ args: { name: String } }, /parameter `name` must be a zod 4 schema/],
    [{ returns: classic.array(classic.map(classic.string(), classic.string())) }, /the result uses z\.map/],
    [{}, /must be a function/, null],
  ];
  for (const [options, message, run] of cases) {
    const { handlers, loadErrors } = load(options, run).description;
    assert.deepEqual(handlers, []);
    assert.match(loadErrors[0].message, message);
    assert.equal(loadErrors[0].location, location);
  }
});

test("a column of an unknown type is refused where it is declared", () => {
  assert.throws(() => taskTable({ n: "int" }), /the column "n" has the type "int": use one of boolean, integer/);
});
