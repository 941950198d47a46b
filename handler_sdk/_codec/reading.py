"""Reads an argument's JSON as its declared type, strictly: `"12"` and `true` are not integers."""

import contextlib
import functools
import gc
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from enum import Enum, Flag
from typing import Any, NamedTuple, NoReturn

from pydantic_core import SchemaValidator, ValidationError, to_json, to_jsonable_python

from handler_sdk._codec import nodes
from handler_sdk._codec.errors import HIDDEN_STEP, ValueRefused, explain
from handler_sdk._codec.file_types import open_references
from handler_sdk._codec.nodes import Node, Rewriter, Tree

# The modes of a node, by where its input comes from.
_JSON = "json"
_PARSED = "parsed"
"""Python's form of the JSON, which a `before` or `wrap` validator has seen. A date is still text, a tuple a list."""
_MADE = "made"
"""What such a validator put in the JSON's place. It is read as pydantic itself would read it."""

_STRICT_WHEN_PARSED = ("int", "float", "bool", "str", "lax-or-strict")
_TEXT_IN_JSON = ("date", "time", "datetime", "timedelta", "enum")
_JSON_SCALARS = (str, int, float, bool, type(None))
_LAX = {"strict": False}
_MASK = "**********"
_NUMBER_SHAPES = bytes.maketrans(b"123456789,[ -\n\t\r", b"000000000:::::::")
_LONG_INTEGER = b":" + b"0" * 16
_FIRST_KEY = re.compile(rb'\[(\{"[^"\\]*":)')
_FRACTION = re.compile(rb"(?:^|[:,\[])\s*(-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+))(?=\s*(?:[,\]}]|$))")
_PIECE_BYTES = 1 << 17


class Reader:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        rewriter = _ForReading(tree, is_careful=False)
        self._validator = rewriter.validator()
        self._has_floats = rewriter.has_floats
        self._has_decimals = rewriter.has_decimals
        self._has_untyped_parts = rewriter.has_untyped_parts
        self._is_plain_list = tree.root["type"] == "list" and tree.root.keys() <= {"type", "items_schema", "metadata"}

    def read(self, text: bytes) -> Any:
        if b"NaN" in text or b"Infinity" in text:
            json.loads(text, parse_constant=refuse_constant)
        with _collector_paused():
            try:
                if self._is_plain_list and len(text) > _PIECE_BYTES:
                    # On a fault, the whole is read again, so that the message has the right index.
                    with contextlib.suppress(ValidationError):
                        return self._read_in_pieces(text)
                return self._validate(text)
            except ValidationError as error:
                raise ValueRefused(explain(error)) from None

    def _validate(self, text: bytes) -> Any:
        if self._has_decimals and any(repr(float(digits)).encode() != digits for digits in _FRACTION.findall(text)):
            return self._exact_validator.validate_python(json.loads(text, parse_float=_Fraction))
        may_round = self._has_floats and _LONG_INTEGER in b":" + text.translate(_NUMBER_SHAPES)
        has_files = self._has_untyped_parts and b'"$file"' in text
        return (self._careful_validator if may_round or has_files else self._validator).validate_json(text)

    @functools.cached_property
    def _careful_validator(self) -> SchemaValidator:
        """A slower one, which refuses to round an integer and opens the files in untyped parts."""
        return _ForReading(self._tree, is_careful=True).validator()

    @functools.cached_property
    def _exact_validator(self) -> SchemaValidator:
        """For JSON that Python has parsed. Pydantic's parser makes each number a float, even for a `Decimal`."""
        return _ForReading(self._tree, is_careful=True, keeps_digits=True).validator()

    def _read_in_pieces(self, text: bytes) -> list[Any]:
        """Pydantic first parses all of a text into a tree that is many times its size, so a long list is cut up.

        A cut is made where a record seems to start. If that is within an item, the piece is not JSON and grows.
        So only a true cut is ever used. Uncut, 50 MB of records take a third more memory.
        """
        first_key = _FIRST_KEY.match(text)
        if not first_key:
            return list(self._validate(text))
        items, start, size = [], 1, _PIECE_BYTES
        while (cut := text.find(b"}," + first_key[1], start + size) + 1) > 0:
            try:
                items += self._validate(b"[" + text[start:cut] + b"]")
                start, size = cut + 1, _PIECE_BYTES
            except (ValidationError, json.JSONDecodeError) as error:
                if isinstance(error, ValidationError) and error.errors()[0]["type"] != "json_invalid":
                    raise
                size = (cut - start) * 5 // 4
        items += self._validate(b"[" + text[start:])
        return items


def refuse_constant(name: str) -> NoReturn:
    raise ValueRefused(f"{name} is not a JSON number")


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no garbage, and the collector would look at each new record again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _ForReading(Rewriter):
    """Sets how strict each node is, since pydantic's one switch would refuse a date once a validator has seen it."""

    def __init__(self, tree: Tree, *, is_careful: bool, keeps_digits: bool = False) -> None:
        super().__init__(tree)
        self.has_floats = False
        self.has_decimals = False
        self.has_untyped_parts = False
        self._is_careful = is_careful
        self._keeps_digits = keeps_digits
        self._models: set[Any] = set()

    def validator(self) -> SchemaValidator:
        schema = self.run(_PARSED if self._keeps_digits else _JSON)
        # For a class that says that it is complete, pydantic ignores the node and uses the class's own validator.
        try:
            for model in self._models:
                model.__pydantic_complete__ = False
            return SchemaValidator(schema)
        finally:
            for model in self._models:
                model.__pydantic_complete__ = True

    def rewrite(self, node: Node, mode: str) -> Node:
        if nodes.is_secret(node):
            return nodes.after(_refuse_mask, super().rewrite(nodes.without(node, "serialization"), mode))
        node, kind = nodes.without(node, "serialization", "metadata"), node.get("type")
        if kind in ("model", "dataclass") and vars(node["cls"]).get("__pydantic_complete__"):
            self._models.add(node["cls"])
        if mode != _MADE:
            node["strict"] = mode == _JSON or kind in _STRICT_WHEN_PARSED
        parsed = _MADE if mode == _MADE else _PARSED
        match kind:
            case "function-before" | "function-wrap":
                if mode != _MADE and nodes.is_own_validator(node):
                    return self._under_validator(node)
                return super().rewrite(node, parsed)
            case "model-fields" | "dataclass-args" | "typed-dict" if keys := node.pop("ignored_keys", None):
                return nodes.before(functools.partial(_drop_keys, keys), super().rewrite(node, parsed))
            case "model" if node.get("custom_init") and (renamed := self._renamed_keys(node)):
                # Its `__init__` calls pydantic's own validator, which knows only the author's keys.
                return nodes.before(functools.partial(_rename_keys, renamed), super().rewrite(node | _LAX, parsed))
            case "chain":
                first, *rest = node["steps"]
                return node | {"steps": [self.visit(first, mode), *(self.visit(step, parsed) for step in rest)]}
            case "json":
                return self._json_or_its_value(node.get("schema", nodes.ANY), mode)
            case "literal" | "enum" if lookup := _lookup(node):
                return lookup
            case "tagged-union":
                node["choices"] = {_plain(tag): choice for tag, choice in node["choices"].items()} | node["choices"]
            case "any":
                self.has_untyped_parts = True
                return nodes.plain(_untyped if self._keeps_digits else open_references) if self._is_careful else node
            case "decimal":
                self.has_decimals = True
                return nodes.before(_with_all_digits, node) if self._keeps_digits else node
            case "float":
                self.has_floats = True
                return nodes.before(_refuse_rounding, node) if self._is_careful else node
        if mode == _PARSED and kind in _TEXT_IN_JSON:
            as_json: Any = node | {"strict": True}
            return nodes.before(functools.partial(_valid_as_json, SchemaValidator(as_json)), node)
        keys = node.pop("keys_schema", None)
        rewritten = super().rewrite(node, mode)
        return rewritten | {"keys_schema": self._keys(keys, mode)} if keys else rewritten

    def _keys(self, node: Node, mode: str) -> Node:
        """Keys are always text. Pydantic allows for that only with a plain type, read straight from JSON."""
        if node["type"] in ("literal", "enum", "definition-ref"):
            return _first_of(self.visit(node, _MADE), {"type": "json", "schema": self.visit(node, _JSON)})
        is_direct = mode == _JSON and not self._is_careful and not node["type"].startswith("function")
        return self.visit(node, _JSON if is_direct else _MADE)

    def _under_validator(self, node: Node) -> Node:
        choices = {HIDDEN_STEP + mode: self.visit(node["schema"], mode) for mode in (_PARSED, _MADE)}
        choices[HIDDEN_STEP + _MADE] = nodes.before(lambda made: made.made_by_validator, choices[HIDDEN_STEP + _MADE])
        inner = {"type": "tagged-union", "choices": choices, "discriminator": _mode_of}
        call = _call_before if node["type"] == "function-before" else _call_wrap
        function = node["function"] | {"function": functools.partial(call, node["function"]["function"])}
        called = {"type": node["type"], "function": function, "schema": inner}
        renamed = self._renamed_keys(node)
        return nodes.before(functools.partial(_rename_keys, renamed), called) if renamed else called

    def _renamed_keys(self, node: Node) -> dict[str, str]:
        """For the record under a validator: the key that the validator expects, by the key that is written."""
        seen = set()
        while node["type"] not in nodes.FIELD_LISTS and id(node) not in seen:
            seen.add(id(node))
            node = self._tree.definitions[node["schema_ref"]] if "schema_ref" in node else node.get("schema", node)
        fields = nodes.fields_of(node).values() if node["type"] in nodes.FIELD_LISTS else ()
        return {written: expected for field in fields for written, expected in field.get("renamed", {}).items()}

    def _json_or_its_value(self, inner: Node, mode: str) -> Node:
        """`Json[...]` reads JSON text, but is written as the value in that text."""
        if inner["type"] == "any":
            return nodes.plain(lambda value: json.loads(value) if isinstance(value, str) else value)
        return _first_of({"type": "json", "schema": self.visit(inner, _JSON)}, self.visit(inner, mode))


class _Fraction(float):
    """A JSON number that is no integer, with the digits that it was written in."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


def _with_all_digits(value: Any) -> Any:
    return Decimal(value.digits) if isinstance(value, _Fraction) else value


def _untyped(value: Any) -> Any:
    def plain(part: Any) -> Any:
        if type(part) is dict:
            return {key: plain(item) for key, item in part.items()}
        return list(map(plain, part)) if type(part) is list else float(part) if isinstance(part, _Fraction) else part

    return open_references(plain(value))


def _first_of(*choices: Node) -> Node:
    return {"type": "union", "mode": "left_to_right", "choices": [(choice, HIDDEN_STEP) for choice in choices]}


class _Made(NamedTuple):
    made_by_validator: Any


def _mode_of(value: Any) -> str:
    return HIDDEN_STEP + (_MADE if type(value) is _Made else _PARSED)


def _marked(given: Any, made: Any) -> Any:
    """A record or a list that a validator only edited is still the sender's, and is still read strictly."""
    is_edited = type(made) is type(given) and (not isinstance(made, _JSON_SCALARS) or made == given)
    return made if is_edited else _Made(made)


def _call_before(function: Callable[..., Any], value: Any, *info: Any) -> Any:
    return _marked(value, function(value, *info))


def _call_wrap(function: Callable[..., Any], value: Any, handler: Callable[..., Any], *info: Any) -> Any:
    return function(value, lambda made, *args, **kwargs: handler(_marked(value, made), *args, **kwargs), *info)


def _valid_as_json(validator: SchemaValidator, value: Any) -> Any:
    if type(value) in (*_JSON_SCALARS, _Fraction):
        validator.validate_json(to_json(value))
    return value


def _drop_keys(keys: list[str], record: Any) -> Any:
    """Computed fields are written, but a record that is closed would refuse them."""
    return {key: value for key, value in record.items() if key not in keys} if isinstance(record, dict) else record


def _rename_keys(renamed: dict[str, str], record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return {key if renamed.get(key, key) in record else renamed[key]: value for key, value in record.items()}


def _lookup(node: Node) -> Node | None:
    """A node for the choices that pydantic cannot tell from their JSON, or None if it can."""
    if node["type"] == "enum" and issubclass(node["cls"], Flag):
        return nodes.plain(functools.partial(_flag, node["cls"]))
    choices = node["members"] if node["type"] == "enum" else node["expected"]
    if all(type(choice.value if node["type"] == "enum" else choice) in _JSON_SCALARS for choice in choices):
        return None
    return nodes.plain(functools.partial(_choose, {to_json(choice, fallback=str): choice for choice in choices}))


def _choose(choices: dict[bytes, Any], value: Any) -> Any:
    try:
        return choices[to_json(value)]
    except KeyError:
        raise ValueError(f"input should be {b' or '.join(choices).decode()}") from None


def _flag(cls: type[Flag], value: Any) -> Flag:
    if type(value) not in (int, cls):
        raise ValueError(f"input should be an integer, the value of a `{cls.__name__}`")
    return cls(value)


def _plain(tag: Any) -> Any:
    return to_jsonable_python(tag) if isinstance(tag, Enum) else tag


def _refuse_mask(secret: Any) -> Any:
    if secret.get_secret_value() in (_MASK, _MASK.encode()):
        raise ValueError("a secret was replaced by asterisks on its way; pass the id of a connection or a variable")
    return secret


def _refuse_rounding(value: Any) -> Any:
    """Other languages write a large float as its shortest digits and then zeros, which is no loss."""
    if isinstance(value, _Fraction):
        return float(value)
    if type(value) is int and abs(value) > 2**53:
        nearest = float(Decimal(value))
        if value != nearest and value != Decimal(repr(nearest)):
            raise ValueError("this integer would be rounded as a float")
    return value
