"""Finds the changes to handlers that may break a Dag which was right before.

This is stricter than the check of an edge. The Dags are not at hand, so whatever is not proved compatible is a finding.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from coordinator.checks.literals import violations
from coordinator.model.contract import Handler, HandlerId, Signature
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import USUAL_NAMES
from coordinator.model.schema import ANY, SchemaView, Variant, covers_media_type, show_signature
from coordinator.model.wording import clipped

_ADD_FIRST = "keep the old form until no Dag uses it, or give the new one to a new handler"
_REMARKS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "discriminator"}
    | {"$comment", "$defs", "definitions", "$schema", "$id", "x-aliases", "x-validator", "x-decimal"}
)
_STRUCTURE = frozenset(
    {"type", "enum", "const", "items", "prefixItems", "properties", "required", "additionalProperties"}
    | {"x-columns", "x-more-columns"}
)
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_INT_INTO_FLOAT = ("integer", "number")
_ALL_VALUES = {"boolean": (True, False), "null": (None,)}
_TESTED_ON_VALUES = frozenset({*_LOWER_BOUNDS, *_UPPER_BOUNDS, "multipleOf"})


def breaking_changes(before: Sequence[Handler], after: Sequence[Handler]) -> Iterator[Diagnostic]:
    """Each is at the line of the new handler, or of the old one if it was removed."""
    old_handlers = {handler.id: handler for handler in before}
    new_handlers = {handler.id: handler for handler in after}
    for handler_id in old_handlers | new_handlers:
        old, new = _serving(handler_id, old_handlers), _serving(handler_id, new_handlers)
        if old and not new:
            message = f"the handler {handler_id} was removed"
            yield handler_id.blame(Diagnostic(Code.BREAKING_CHANGE, message, old.location, _ADD_FIRST))
        elif old and new:
            notes = (f"before: {show_signature(old.signature)}", f"now: {show_signature(new.signature)}")
            for change in _changes(old.signature, new.signature):
                message = f"in the handler {handler_id}, {change}"
                yield handler_id.blame(Diagnostic(Code.BREAKING_CHANGE, message, new.location, _ADD_FIRST, notes=notes))


def _serving(handler_id: HandlerId, handlers: dict[HandlerId, Handler]) -> Handler | None:
    """A task with no handler of its own is served by the named one."""
    return handlers.get(handler_id) or handlers.get(HandlerId(None, handler_id.name))


def _changes(old: Signature, new: Signature) -> Iterator[str]:
    removed = [name for name in old.parameters if name not in new.parameters]
    added = [name for name in new.parameters if name not in old.parameters]
    if len(removed) == len(added) == 1 and old.parameters[removed[0]].schema == new.parameters[added[0]].schema:
        yield f"the parameter `{removed.pop()}` was renamed to `{added.pop()}`"
    yield from (f"the parameter `{name}` was removed" for name in removed)
    yield from (f"the new parameter `{name}` is required" for name in added if new.parameters[name].required)
    for name, was in old.parameters.items():
        if now := new.parameters.get(name):
            if now.required and not was.required:
                yield f"the parameter `{name}` is now required"
            for gap in _Inclusion(is_result=False).gaps(SchemaView.of(was.schema), SchemaView.of(now.schema)):
                yield f"the parameter `{name}{gap.path}` {gap.change}"
    for gap in _Inclusion(is_result=True).gaps(SchemaView.of(new.returns), SchemaView.of(old.returns)):
        yield f"the result's `{gap.path.removeprefix('.')}` {gap.change}" if gap.path else f"the result {gap.change}"


@dataclass(frozen=True)
class _Gap:
    change: str
    """Completes a sentence that starts with the name of the part, such as "was removed"."""
    path: str = ""

    def under(self, step: str) -> "_Gap":
        return _Gap(self.change, step + self.path)


class _Inclusion:
    """Proves that each value of a narrow schema is a value of a wide one, or says where the proof fails.

    A parameter's old schema must be included in its new one, and a result's new schema in its old one. A record is
    taken to have only the fields that it lists, so that adding a field is compatible.
    """

    def __init__(self, *, is_result: bool) -> None:
        self._is_result = is_result
        # Pairs that are proved, or being proved further up. Taking those as true ends recursion.
        self._assumed: dict[tuple[int, int, str], tuple[Variant, Variant]] = {}

    def gaps(self, narrow: SchemaView, wide: SchemaView) -> list[_Gap]:
        if narrow.schema == wide.schema and narrow.root == wide.root:
            return []
        try:
            return list(dict.fromkeys(self._shapes(narrow, wide)))
        except RecursionError:
            return [_Gap("changed, and is nested too deeply to compare")]

    def _shapes(self, narrow: SchemaView, wide: SchemaView) -> Iterator[_Gap]:
        had = list(_rules_on_unions(narrow, set()))
        yield from (self._rule(*rule) for rule in _rules_on_unions(wide, set()) if rule not in had)
        options = wide.declared_branches()
        if any(option.type == ANY and not _rules(option) for option in options):
            return
        for branch in narrow.branches():
            if branch.is_validator:
                if len(options) == len(wide.branches()):
                    yield _Gap("lost a validator, which may have accepted more")
                continue
            alike = [o for o in options if o.type in (branch.type, ANY) or (branch.type, o.type) == _INT_INTO_FLOAT]
            values = branch.values or _ALL_VALUES.get(branch.type)
            if values is not None and all(any(_accepts(option, value) for option in alike) for value in values):
                continue
            attempts = [self._attempt(branch, option) for option in alike if option.values is None]
            yield from min(attempts, key=len, default=[self._changed(narrow, wide)])

    def _attempt(self, narrow: Variant, wide: Variant) -> list[_Gap]:
        key, count = (id(narrow.schema), id(wide.schema), narrow.type), len(self._assumed)
        if key in self._assumed:
            return []
        self._assumed[key] = narrow, wide
        gaps = list(self._branches(narrow, wide))
        # What was proved on the way may rest on this pair.
        while gaps and len(self._assumed) > count:
            self._assumed.popitem()
        return gaps

    def _branches(self, narrow: Variant, wide: Variant) -> Iterator[_Gap]:
        for keyword, limit in _rules(wide).items():
            if not _implies(narrow, wide, keyword):
                yield self._rule(keyword, limit)
        if self._is_result and narrow.schema.get("x-secret") and not wide.schema.get("x-secret"):
            yield _Gap("is now a secret")
        if narrow.type == "array":
            yield from self._arrays(narrow, wide)
        elif narrow.type == "object":
            yield from self._objects(narrow, wide)
            yield from self._columns(narrow, wide)

    def _columns(self, narrow: Variant, wide: Variant) -> Iterator[_Gap]:
        """A result's column keeps its type exactly, since code that reads one type may not read a narrower one."""
        has, is_result = {column.name: column for column in narrow.columns or ()}, self._is_result
        if is_result and wide.columns and narrow.columns is None:
            yield _Gap("no longer declares its columns")
            return
        for wanted in wide.columns or ():
            own, column = has.get(wanted.name), f"the column `{wanted.name}`"
            if own is None and is_result:
                yield _Gap(f"no longer has {column}")
            elif not wanted.optional and (own is None or own.optional):
                yield _Gap(f"may now lack {column}" if is_result else f"now needs {column}")
            if own is None:
                continue
            if wanted.type not in (own.type, "any") and (
                is_result or own.type == "any" or not own.fits_type_of(wanted)
            ):
                was, now = (wanted, own) if is_result else (own, wanted)
                yield _Gap(f"{'had' if is_result else 'took'} {column} as {was.type}, and now as {now.type}")
            elif wanted.nullable is False and own.nullable is not False:
                yield _Gap(f"may now have nulls in {column}" if is_result else f"no longer takes nulls in {column}")

    def _arrays(self, narrow: Variant, wide: Variant) -> Iterator[_Gap]:
        has, wants = narrow.positions, wide.positions
        is_fixed = narrow.schema.get("maxItems") == len(has)
        for index in range(len(has) if is_fixed else max(len(has), len(wants))):
            item = has[index] if index < len(has) else narrow.part("items")
            place = wants[index] if index < len(wants) else wide.part("items")
            yield from (gap.under(f"[{index}]") for gap in self._shapes(item, place))
        if not is_fixed:
            yield from (gap.under("[]") for gap in self._shapes(narrow.part("items"), wide.part("items")))

    def _objects(self, narrow: Variant, wide: Variant) -> Iterator[_Gap]:
        has, wants, names = narrow.fields, wide.fields, wide.field_names
        is_open = narrow.schema.get("additionalProperties", not has) is not False
        rest = wide.part("additionalProperties")
        for key, own_name in narrow.field_names.items():
            if key in names:
                yield from (gap.under(f".{own_name}") for gap in self._shapes(has[own_name], wants[names[key]]))
            elif not self._is_result and (wide.is_closed or not names.keys().isdisjoint(narrow.keys_of(own_name))):
                yield _Gap("is no longer read", f".{key}")
            elif not wide.is_closed:
                yield from (gap.under(f".{key}") for gap in self._shapes(has[own_name], rest))
        for name in dict.fromkeys([*wants, *wide.required]):
            keys = set(wide.keys_of(name))
            is_listed = not keys.isdisjoint(narrow.field_names) or name in narrow.required
            is_always_there = any(keys.intersection(narrow.keys_of(own)) for own in narrow.required)
            if self._is_result and not is_listed:
                yield _Gap("was removed", f".{name}")
            elif name in wide.required and not is_always_there:
                yield _Gap("may now be absent" if self._is_result else "is now required", f".{name}")
            elif not is_listed and not has and is_open:
                yield from (g.under(f".{name}") for g in self._shapes(narrow.part("additionalProperties"), wants[name]))
        if wide.is_closed:
            if not self._is_result and not narrow.is_closed:
                yield _Gap("now refuses fields that it does not list")
        elif is_open:
            yield from (gap.under("[]") for gap in self._shapes(narrow.part("additionalProperties"), rest))

    def _changed(self, narrow: SchemaView, wide: SchemaView) -> _Gap:
        if self._is_result:
            return _Gap(f"was {wide.name()}, and may now be {narrow.name()}")
        return _Gap(f"took {narrow.name()}, and now takes {wide.name()}")

    def _rule(self, keyword: str, limit: Any) -> _Gap:
        rule = f"`{keyword}: {clipped(json.dumps(limit, ensure_ascii=False))}`"
        return _Gap(f"no longer keeps to {rule}" if self._is_result else f"must now keep to {rule}")


def _rules(branch: Variant) -> dict[str, Any]:
    """Bounds, patterns, formats, and any keyword that is not understood."""
    ignored = _REMARKS | _STRUCTURE | {"x-secret"}
    return {keyword: value for keyword, value in branch.schema.items() if keyword not in ignored}


def _rules_on_unions(shape: SchemaView, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The keywords beside a `$ref` or a union, which `branches` leaves out."""
    schema = shape.schema
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    if isinstance(reference := schema.get("$ref"), str):
        keyword, inner = "$ref", [shape.follow(reference)]
        if not reference.startswith("#"):
            yield keyword, reference
    else:
        keyword = next((key for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list)), "")
        if not keyword or "type" in schema or (keyword == "allOf" and len(schema[keyword]) != 1):
            return
        inner = schema[keyword]
    yield from ((key, value) for key, value in schema.items() if key != keyword and key not in _REMARKS)
    for part in inner:
        yield from _rules_on_unions(SchemaView(part, shape.root), seen)


def _accepts(option: Variant, value: Any) -> bool:
    rules = _rules(option)
    if option.values is not None:
        return value in option.values
    if value is None and option.type == "null":
        return True
    if isinstance(value, list | dict) or not rules.keys() <= _TESTED_ON_VALUES:
        return False
    return not violations("", value, rules, USUAL_NAMES)


def _implies(narrow: Variant, wide: Variant, keyword: str) -> bool:
    """Whether each value of `narrow` keeps to one rule of `wide`."""
    own, limit = narrow.schema.get(keyword), wide.schema[keyword]
    if keyword in _LOWER_BOUNDS + _UPPER_BOUNDS and _is_number(limit):
        return _tightness(narrow.schema, keyword, narrow.type) >= _tightness({keyword: limit}, keyword, narrow.type)
    if keyword == "multipleOf" and _is_number(own) and _is_number(limit) and limit:
        return bool(own % limit == 0)
    if keyword == "contentMediaType" and wide.is_file:
        return covers_media_type(wide.media_type, narrow.media_type)
    return keyword in narrow.schema and _same(SchemaView(own, narrow.root), SchemaView(limit, wide.root), set())


def _tightness(schema: dict[str, Any], keyword: str, kind: str) -> tuple[float, bool]:
    """How tight a schema's bound is on the side of `keyword`. Greater is tighter."""
    sign, side = (1, _LOWER_BOUNDS) if keyword in _LOWER_BOUNDS else (-1, _UPPER_BOUNDS)
    inclusive, exclusive = side[:2] if keyword in side[:2] else (keyword, "")
    is_count = sign == 1 and not exclusive
    bounds = [(0 if is_count else -math.inf, False)]
    if _is_number(schema.get(inclusive)):
        bounds.append((sign * schema[inclusive], False))
    if _is_number(schema.get(exclusive)):
        limit = sign * schema[exclusive]
        bounds.append((math.floor(limit) + 1, False) if kind == "integer" else (limit, True))
    return max(bounds)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) != math.inf


def _same(one: SchemaView, other: SchemaView, seen: set[tuple[str, str]]) -> bool:
    """Equal as JSON, and in all that their `$ref`s point to."""
    mine, theirs = one.schema, other.schema
    if isinstance(mine, list) and isinstance(theirs, list):
        mine, theirs = dict(enumerate(mine)), dict(enumerate(theirs))
    if not isinstance(mine, dict) or not isinstance(theirs, dict) or mine.keys() != theirs.keys():
        return bool(mine == theirs)
    pairs = [(mine[key], theirs[key]) for key in mine]
    if isinstance(reference := mine.get("$ref"), str) and (reference, str(theirs["$ref"])) not in seen:
        seen.add((reference, str(theirs["$ref"])))
        pairs.append((one.follow(reference), other.follow(reference)))
    return all(_same(SchemaView(a, one.root), SchemaView(b, other.root), seen) for a, b in pairs)
