"""Finds the meaning of names in annotations that Python itself cannot evaluate.

Those are names imported under `if TYPE_CHECKING:`, and classes that are local to a function.
"""

import ast
import copy
import dataclasses
import functools
import inspect
import linecache
import re
import sys
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import typing_extensions
from pydantic import BaseModel

ANNOTATION_OPTIONS: dict[str, Any] = {}
"""For `inspect.get_annotations`, so that an unknown name does not raise."""
if sys.version_info >= (3, 14):
    import annotationlib

    ANNOTATION_OPTIONS["format"] = annotationlib.Format.FORWARDREF

Scope = dict[str, Any]
_CLASS_VARIABLE = re.compile(r"(\w+\.)?ClassVar\b")
_ordinary_records: dict[type, dict[str, Any]] = {}
"""The fields of the records that Python resolves unaided. Many handlers share them."""
_ordinary_annotations: dict[int, tuple[type, dict[type, dict[str, Any]]]] = {}
"""By `id`: the classes that hold only such records, with all those records."""
_defined_for_type_checkers: dict[tuple[str | None, str], Any] = {}
"""By file and name, so that a class defined there is one class."""


class _UnresolvedType(type):
    """Whatever an annotation does with an unresolved name, as in `pd.Series[int]`, it stays unresolved."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, parameters: Any) -> Any:
        return cls


class Unresolved(metaclass=_UnresolvedType):
    """Stands for a name with no known meaning, and takes any value."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return {"type": "any"}


class Names:
    """Resolves one annotation, and those of the records within it.

    `local_names` are those of the function in which the handler was declared. Without `may_import`, a name
    is taken only from the standard library or a module that is loaded already.
    """

    def __init__(self, local_names: Mapping[str, Any] | None = None, *, may_import: bool = True) -> None:
        self.found: Scope = {}
        """What pydantic must be told, since the modules do not have it."""
        self.problems: list[str] = []
        self.records: dict[type, dict[str, Any]] = {}
        """The type of each field, for each record that pydantic has not read already."""
        self.may_import = may_import
        self._local_names = local_names or {}
        self._looked_up: list[tuple[str, Any]] = []

    def resolve(self, annotation: Any, scope: Scope) -> Any:
        """`scope` is the globals of the function that has the annotation."""
        resolved = self._evaluate(annotation, scope, dict(self._local_names))
        if known := _ordinary_annotations.get(id(resolved)):
            self.records = known[1]
            return resolved
        self._read_records(resolved)
        if isinstance(resolved, type) and not self._looked_up and not self.problems:
            _ordinary_annotations[id(resolved)] = resolved, self.records
        # Pydantic has one namespace for all the records, so a name cannot have two meanings.
        for name, meaning in self._looked_up:
            meanings = [self.found.setdefault(name, meaning), *(_scope_of(r).get(name, meaning) for r in self.records)]
            if any(other is not meaning and other != meaning for other in meanings):
                self.found[name] = self._give_up(f"`{name}` has two meanings")
        return resolved

    def _read_records(self, annotation: Any) -> None:
        pending, seen = [annotation], {}
        while pending:
            part = pending.pop()
            if id(part) in seen:
                continue
            seen[id(part)] = part
            pending += (typing.get_origin(part), *typing.get_args(part))
            if type(part).__name__ == "TypeAliasType":
                pending.append(self._value_of(part))
            elif isinstance(part, typing.NewType):
                pending.append(part.__supertype__)
            elif isinstance(part, type) and _is_unread_record(part):
                self.records[part] = _ordinary_records.get(part) or self._read_record(part)
                pending += self.records[part].values()

    def _value_of(self, alias: Any) -> Any:
        """A `type` statement is evaluated once, in its module, so that is where a missing name must be for a moment."""
        scope, lent = _scope_of(alias), []
        try:
            while True:
                try:
                    return alias.__value__
                except NameError as error:
                    if not error.name or error.name in scope:
                        return self._give_up(f"`{alias}` cannot be evaluated ({error})")
                    scope[error.name] = self._look_up(error.name, scope)
                    lent.append(error.name)
        finally:
            for name in lent:
                del scope[name]

    def _read_record(self, record: type) -> dict[str, Any]:
        trouble = len(self._looked_up) + len(self.problems)
        fields = dict(self._fields(record))
        if trouble == len(self._looked_up) + len(self.problems):
            _ordinary_records[record] = fields
        return fields

    def _fields(self, record: type) -> Iterator[tuple[str, Any]]:
        for base in reversed(record.__mro__):
            if base.__module__.startswith("pydantic."):
                continue
            scope = _scope_of(base)
            own = {parameter.__name__: parameter for parameter in getattr(base, "__type_params__", ())}
            for name, annotation in inspect.get_annotations(base, **ANNOTATION_OPTIONS).items():
                if not (isinstance(annotation, str) and _CLASS_VARIABLE.match(annotation)):
                    # A TypedDict holds the annotations of its bases, which may be from other modules.
                    module = sys.modules.get(getattr(annotation, "__forward_module__", None) or "")
                    yield name, self._evaluate(annotation, vars(module) if module else scope, own, base)

    def _evaluate(self, annotation: Any, scope: Scope, own: Scope, record: type | None = None) -> Any:
        if isinstance(annotation, type):
            return annotation
        holder = type("Holder", (), {"__annotations__": {"value": annotation}})
        while True:
            try:
                # Separate locals keep `typing` from reusing another module's meaning of a quoted name.
                return typing.get_type_hints(holder, scope, own, include_extras=True)["value"]
            except Exception as error:
                name = error.name if isinstance(error, NameError) else None
                if not name or name in own:
                    return self._give_up(f"`{annotation}` cannot be evaluated ({error})")
            if record and (name == record.__name__ or isinstance(vars(record).get(name), type)):
                own[name] = vars(record).get(name, record)
            else:
                own[name] = self._look_up(name, scope)
                if record:
                    self._looked_up.append((name, own[name]))

    def _look_up(self, name: str, scope: Scope) -> Any:
        if name in self._local_names:
            return self._local_names[name]
        try:
            key = scope.get("__file__"), name
            if key not in _defined_for_type_checkers:
                _defined_for_type_checkers[key] = self._for_type_checkers(name, scope, ())
            return _defined_for_type_checkers[key]
        except (Exception, SystemExit) as error:
            is_absent = isinstance(error, NameError) and error.name == name
            return self._give_up(f"`{name}` is not defined" if is_absent else f"`{name}` cannot be imported ({error})")

    def _for_type_checkers(self, name: str, scope: Scope, within: tuple[str, ...]) -> Any:
        """Runs the statements under `if TYPE_CHECKING:` that define a name. The module itself is not changed."""
        file = scope.get("__file__") or ""
        statements = _definitions("".join(linecache.getlines(file, scope))).get(name)
        if not statements or name in within:
            raise NameError(name, name=name)
        if not self.may_import and not all(map(_is_loaded, statements)):
            raise ImportError("its module is not loaded")
        code, namespace = compile(ast.Module(statements, []), file, "exec"), dict(scope)
        while True:
            try:
                exec(code, namespace)
                getattr(namespace[name], "__value__", None)  # A `type` statement needs its names only now.
                return namespace[name]
            except NameError as error:
                if not error.name or error.name in namespace:
                    raise
                namespace[error.name] = self._for_type_checkers(error.name, scope, (*within, name))

    def _give_up(self, problem: str) -> Any:
        if problem not in self.problems:
            self.problems.append(problem)
        return Unresolved


def _scope_of(cls: type) -> Scope:
    return getattr(sys.modules.get(cls.__module__), "__dict__", {})


def _is_unread_record(cls: type) -> bool:
    if issubclass(cls, BaseModel) or "__pydantic_complete__" in vars(cls):
        return cls is not BaseModel and not getattr(cls, "__pydantic_complete__", False)
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    is_attrs = hasattr(cls, "__attrs_attrs__")
    return is_named_tuple or is_attrs or dataclasses.is_dataclass(cls) or typing_extensions.is_typeddict(cls)


@functools.lru_cache(maxsize=64)
def _definitions(source: str) -> dict[str, list[ast.stmt]]:
    """The statements under each `if TYPE_CHECKING:`, by the name that they define. An import is split by name."""
    found: dict[str, list[ast.stmt]] = {}
    for block in ast.walk(ast.parse(source)):
        if isinstance(block, ast.If) and ast.unparse(block.test).rpartition(".")[2] == "TYPE_CHECKING":
            for name, statement in _defined_by(block.body):
                found.setdefault(name, []).append(statement)
    return found


def _defined_by(statements: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for statement in statements:
        match statement:
            case ast.Import() | ast.ImportFrom():
                for alias in statement.names:
                    single = copy.copy(statement)
                    single.names = [alias]
                    yield alias.asname or alias.name.partition(".")[0], single
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) | ast.ClassDef(name):
                yield name, statement
            case ast.stmt(name=ast.Name(name)):  # type: ignore[misc]  # The `type` statement, from Python 3.12.
                yield name, statement
            case ast.Try():
                yield from _defined_by(statement.body)


def _is_loaded(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import(names=[ast.alias(module)]) | ast.ImportFrom(module=str(module), level=0):
            return module in sys.modules or module.partition(".")[0] in sys.stdlib_module_names
    return not isinstance(statement, ast.ImportFrom)
