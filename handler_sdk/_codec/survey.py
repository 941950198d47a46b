"""Looks over a value before it is written, for whatever JSON would change in silence.

It takes all the values of one place at a time, such as the prices of all the orders. The loops over them then run
in C, and a long list of plain records costs little.
"""

import bisect
import collections
import dataclasses
import io
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from itertools import accumulate, chain, islice
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from pydantic_core import to_jsonable_python

from handler_sdk import _files
from handler_sdk._codec import attrs_classes
from handler_sdk._codec.analysis import form_of_model
from handler_sdk._codec.errors import Path, ValueRefused
from handler_sdk._codec.forms import UNTYPED, Form, Slot, secret_classes

_LISTS = (list, tuple, set, frozenset, collections.deque)
_PLAIN = (str, int, bool, type(None))
_INSTEAD_OF_A_SECRET = "pass the id of a connection or a variable instead"


@dataclass(frozen=True)
class _Column:
    """The values at one place. A path is only worked out for a value that is refused."""

    values: list[Any]
    path_of: Callable[[int], Path]

    def select(self, indexes: list[int]) -> "_Column":
        return _Column([self.values[index] for index in indexes], lambda index: self.path_of(indexes[index]))

    def step(self, name: str | int | None, get: Callable[[Any], Any]) -> "_Column":
        steps = () if name is None else (name,)
        return _Column(list(map(get, self.values)), lambda index: (*self.path_of(index), *steps))

    def flatten(self, get: Callable[[Any], Any] | None = None, *, is_keyed: bool = False) -> "_Column":
        """All the items of these lists or dicts."""

        def path_of(index: int) -> Path:
            starts = [0, *accumulate(map(len, self.values))]
            owner = bisect.bisect_right(starts, index) - 1
            place = index - starts[owner]
            return (*self.path_of(owner), next(islice(self.values[owner], place, None)) if is_keyed else place)

        return _Column(list(chain.from_iterable(map(get, self.values) if get else self.values)), path_of)

    def by_class(self) -> Iterator[tuple[type, "_Column"]]:
        classes = set(map(type, self.values))
        if len(classes) == 1:
            yield classes.pop(), self
            return
        indexes = collections.defaultdict(list)
        for index, cls in enumerate(map(type, self.values)):
            indexes[cls].append(index)
        yield from ((cls, self.select(own)) for cls, own in indexes.items())

    def refuse(self, problem: str, where: Callable[[Any], Any] = lambda value: True) -> None:
        """Raises for the first value that `where` holds for, if there is one."""
        for index, value in enumerate(self.values):
            if where(value):
                raise ValueRefused.at(self.path_of(index), problem)


class Survey:
    """Raises `ValueRefused` at the first fault, and otherwise says how closely the value follows its type.

    `is_written_by_schema` says that a subclass would be written as its declared class. `judge` is called with each
    single value, and returns what is wrong with it. That is slow, and serves to find what the writer refused.
    """

    def __init__(
        self,
        value: Any,
        slot: Slot,
        *,
        is_written_by_schema: bool = False,
        judge: Callable[[Any], str | None] | None = None,
    ) -> None:
        self.conforms = True
        """Each part is an instance of a class that is declared for its place."""
        self.is_exact = True
        """Moreover, no list or record is of a subclass or in a union."""
        if judge is None and _is_plain_scalar(value, slot):
            return
        self._is_written_by_schema = is_written_by_schema
        self._judge = judge
        self._seen: dict[Form | None, dict[int, Any]] = collections.defaultdict(dict)
        self._within: collections.Counter[Form] = collections.Counter()
        self._undeclared = 0
        self._visit(_Column([value], lambda index: ()), slot)

    def _visit(self, column: _Column, slot: Slot) -> None:
        for cls, part in column.by_class():
            forms = slot.forms_of(cls)
            if not forms:
                self.conforms = self.is_exact = False
            form = forms[0] if forms else UNTYPED.forms[0]
            if form.kind == "custom" or (form.kind == "secret" and not self._undeclared):
                continue
            if form.kind in ("any", "secret"):
                self.is_exact &= len(slot.forms) == 1 or cls is type(None)
                self._untyped(cls, part)
            elif form.kind == "scalar":
                self._declared_scalars(cls, part, forms)
            else:
                self.is_exact &= cls is form.cls and sum(other.cls is not type(None) for other in slot.forms) == 1
                # Only a type that holds itself can have a value that does.
                part = self._unseen(part, form) if self._within[form] else part
                self._within[form] += 1
                self._containers(cls, part, forms)
                self._within[form] -= 1

    def _unseen(self, column: _Column, form: Form | None) -> _Column:
        """Ends the survey of a value that holds itself, which the writer then refuses."""
        seen, values = self._seen[form], column.values
        fresh = dict(zip(map(id, values), range(len(values)), strict=True))
        if len(fresh) < len(values) or not fresh.keys().isdisjoint(seen):
            column = column.select([index for key, index in fresh.items() if key not in seen])
        seen.update(zip(map(id, column.values), column.values, strict=True))
        return column

    def _containers(self, cls: type, column: _Column, forms: list[Form]) -> None:
        form = forms[0]
        if not column.values:
            return
        if form.kind == "record":
            self._records(cls, column, forms)
        elif form.kind == "typed-dict" and len(forms) == 1:
            self._typed_dicts(column, form)
        elif issubclass(cls, dict):
            self._dicts(column, forms)
        elif len(forms) == 1 and form.positions is not None and set(map(len, column.values)) == {len(form.positions)}:
            for index, slot in enumerate(form.positions):
                self._visit(column.step(index, itemgetter(index)), slot)
        else:
            self.conforms &= len(forms) > 1 or form.positions is None
            slots = [slot for form in forms for slot in form.positions or [form.items]]
            self._visit(column.flatten(), Slot.merged(slots))

    def _records(self, cls: type, column: _Column, forms: list[Form]) -> None:
        form = forms[0]
        if cls is not form.cls:
            if not form.is_in_model and not self._is_written_by_schema:
                self._untyped(cls, column)
                return
            if added := [name for name in _field_names(cls) if name not in _field_names(form.cls)]:
                column.refuse(
                    f"a `{cls.__name__}` would be written as the declared `{form.cls.__name__}`, without "
                    f"`{added[0]}`; declare it as a `{cls.__name__}`, or convert it"
                )
        self._fields(column, {name: Slot.merged([form.fields[name] for form in forms]) for name in form.fields})

    def _fields(self, column: _Column, slots: dict[str, Slot]) -> None:
        first = column.values[0]
        for name, slot in slots.items():
            step = None if getattr(first, "__pydantic_root_model__", False) else name
            try:
                values = column.step(step, attrgetter(name))
            except AttributeError:
                self.conforms = self.is_exact = False
            else:
                self._visit(values, slot)
        if getattr(first, "__pydantic_extra__", None) is not None:
            self._visit(column.step(None, attrgetter("__pydantic_extra__")), UNTYPED)

    def _typed_dicts(self, column: _Column, form: Form) -> None:
        counts = collections.Counter(chain.from_iterable(column.values))
        self.conforms &= all(counts[name] == len(column.values) for name in form.required)
        if not all(type(key) is str for key in counts):
            self._keys(column, UNTYPED)
        for key, count in counts.items():
            having = column
            if count < len(column.values):
                having = column.select([index for index, record in enumerate(column.values) if key in record])
            self._visit(having.step(key, itemgetter(key)), form.fields.get(key, UNTYPED))

    def _dicts(self, column: _Column, forms: list[Form]) -> None:
        self._keys(column, Slot.merged([form.keys for form in forms]))
        slots = [slot for form in forms for slot in (*form.fields.values(), form.items)]
        self._visit(column.flatten(methodcaller("values"), is_keyed=True), Slot.merged(slots))

    def _keys(self, column: _Column, slot: Slot) -> None:
        keys = column.flatten(is_keyed=True)
        classes = dict(keys.by_class())
        for cls, part in classes.items():
            is_custom = any(form.kind == "custom" for form in slot.forms_of(cls))
            if not is_custom and (issubclass(cls, (type(None), *_LISTS)) or _field_names(cls)):
                what = "None" if cls is type(None) else f"a `{cls.__name__}`"
                part.refuse(f"the key is {what}, which would arrive as text; use a string, or a list of pairs")
        self._visit(keys, slot)
        if len(classes) > 1:
            column.refuse("two keys are the same as text, which is all that JSON has for keys", _has_colliding_keys)

    def _untyped(self, cls: Any, column: _Column) -> None:
        if issubclass(cls, secret_classes()):
            column.refuse(f"there is a secret, and results are stored in clear; {_INSTEAD_OF_A_SECRET}")
        elif cls.__module__ == "numpy" and hasattr(cls, "tolist") and not issubclass(cls, float | str):
            column.refuse(_TOO_FINE, lambda value: value.dtype.kind in "mM" and value.dtype.name.endswith("[ns]"))
            self._visit(column.step(None, methodcaller("tolist")), UNTYPED)
        elif issubclass(cls, Enum) or not (issubclass(cls, (dict, *_LISTS)) or _field_names(cls)):
            self._scalars(cls, column)
        elif (column := self._unseen(column, None)).values:
            self._undeclared += 1
            if hasattr(cls, "__pydantic_serializer__"):
                form = form_of_model(cls)
                self._fields(column, form.fields)
            elif issubclass(cls, dict):
                self._dicts(column, UNTYPED.forms)
            elif issubclass(cls, _LISTS):
                self._visit(column.flatten(), UNTYPED)
            else:
                self._fields(column, dict.fromkeys(_field_names(cls), UNTYPED))
            self._undeclared -= 1

    def _declared_scalars(self, cls: type, column: _Column, forms: list[Form]) -> None:
        if all(form.values is not None for form in forms):
            self.conforms &= set(column.values) <= {value for form in forms for value in form.values or ()}
        if cls is int and forms[0].cls is float:
            self.conforms &= max(map(abs, column.values)) <= 2**53
        if cls is Decimal:
            self.conforms &= all(map(Decimal.is_finite, column.values))
        if issubclass(cls, _files.File):
            _check_files(column, [form.media_type for form in forms])
        self._untyped(cls, column)

    def _scalars(self, cls: type, column: _Column) -> None:
        values = column.values
        if cls.__module__.startswith("pandas") and cls.__name__ in ("NaTType", "NAType"):
            column.refuse(f"there is `pd.{cls.__name__.removesuffix('Type')}`, which JSON lacks; use None in its place")
        elif issubclass(cls, float) and not all(map(math.isfinite, values)):
            column.refuse("there is NaN or infinity, which JSON lacks; use None", lambda one: not math.isfinite(one))
        elif issubclass(cls, _files.File):
            _check_files(column, [None])
        elif issubclass(cls, io.IOBase):
            column.refuse("there is an open file; return a `File` with its path, or what it holds")
        elif issubclass(cls, datetime | timedelta):
            _check_times(cls, column)
        for index, value in enumerate(values) if self._judge else ():
            if self._judge and (problem := self._judge(value)):
                raise ValueRefused.at(column.path_of(index), problem)


def _is_plain_scalar(value: Any, slot: Slot) -> bool:
    """True for the commonest results, in which there is nothing to find."""
    cls, form = type(value), slot.forms[0] if len(slot.forms) == 1 else None
    is_declared = form is not None and form.kind == "scalar" and form.cls is cls and form.values is None
    return (is_declared or slot is UNTYPED) and (cls in _PLAIN or (cls is float and math.isfinite(value)))


_TOO_FINE = "a time has nanoseconds, which would be lost; round it to microseconds, or send it in a table"


def _check_times(cls: type, column: _Column) -> None:
    if hasattr(cls, "nanosecond") or hasattr(cls, "nanoseconds"):
        column.refuse(_TOO_FINE, attrgetter("nanosecond" if issubclass(cls, datetime) else "nanoseconds"))
    if issubclass(cls, datetime):
        offsets = set(map(cls.utcoffset, column.values))
        if odd := {offset for offset in offsets if offset and offset % timedelta(minutes=1)}:
            problem = "a time's offset has seconds, which would be lost; convert it to UTC"
            column.refuse(problem, lambda moment: moment.utcoffset() in odd)


def _check_files(column: _Column, media_types: list[str | None]) -> None:
    for index, file in enumerate(column.values):
        faults = []
        for media_type in media_types:
            try:
                _files.check(file, media_type)
            except ValueError as error:
                faults.append(str(error))
        if len(faults) == len(media_types):
            raise ValueRefused.at(column.path_of(index), faults[0])


def _has_colliding_keys(mapping: Mapping[Any, Any]) -> bool:
    return len(to_jsonable_python(dict.fromkeys(mapping), fallback=str)) < len(mapping)


def _field_names(cls: Any) -> list[str]:
    """Those of a model, a dataclass or an attrs class, and none for any other class."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if attrs_classes.is_attrs(cls):
        return [field.name for field in cls.__attrs_attrs__]
    return [*getattr(cls, "__pydantic_fields__", ())]
