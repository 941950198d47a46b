"""Moves values across the wire, so that a consumer gets a value equal to the one returned, or a task fails."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any, Never, NoReturn

from handler_sdk._codec import schemas
from handler_sdk._codec.analysis import Analysis
from handler_sdk._codec.building import build_tree
from handler_sdk._codec.changes import changes
from handler_sdk._codec.comparing import compare, is_same_json, refuse_drift
from handler_sdk._codec.errors import ValueRefused, about_xcom
from handler_sdk._codec.file_types import open_references
from handler_sdk._codec.forms import UNTYPED
from handler_sdk._codec.names import Names
from handler_sdk._codec.nodes import Tree
from handler_sdk._codec.reading import Reader, refuse_constant
from handler_sdk._codec.survey import Survey
from handler_sdk._codec.writing import UNTYPED_WRITER, Writer

__all__ = ["Codec", "ValueRefused", "codec_for", "decode", "encode", "encode_xcom"]

_CHANGED = (
    "the value would not arrive as it is, since a validator, a converter or `__post_init__` runs again when it is read "
    "and changes it; convert it before the record is made, or leave a value that is already converted as it is"
)


class Codec:
    """Moves plain JSON, for a value with no declared type. `problem` says why a declared type could not be used."""

    accepts = produces = produces_in_airflow = b""
    """JSON Schemas. An empty one stands for any value."""
    classes: frozenset[type] = frozenset()
    """The classes of tables and files in the type, and others that pydantic does not know."""
    unknown_classes: tuple[type, ...] = ()
    """The classes in the type that an argument's plain JSON is not turned into."""

    def __init__(self, problem: str | None = None) -> None:
        self.problem = problem

    def decode(self, text: bytes) -> Any:
        return decode(text)

    def encode(self, value: Any) -> bytes:
        return encode(value)

    def encode_default(self, value: Any) -> bytes:
        """A parameter's default, which need not be of its type."""
        return encode(value)

    def refuse_changes(self, value: Any) -> None:
        """For a value that something else writes: raises `ValueRefused` only if reading it would change it."""

    def refuse_misreading(self, value: Any, as_written: Callable[[Any], Any]) -> None:
        """The same for a field or a member of a union that would be taken for another. `as_written` drops aliases."""


class _TypedCodec(Codec):
    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self._tree = tree
        self._analysis = Analysis(tree)
        self._reader = Reader(tree)
        self._writer = Writer(tree, is_strict=self._analysis.needs_exact_classes)
        self._runs_own_code = self._analysis.has_converters or self._analysis.has_serializers
        self.classes = frozenset(self._analysis.classes)
        self.unknown_classes = tuple(self._analysis.unknown_classes)

    @functools.cached_property
    def accepts(self) -> bytes:  # type: ignore[override]
        return schemas.json_schema(self._tree.schema, "validation")

    @functools.cached_property
    def produces(self) -> bytes:  # type: ignore[override]
        schema = self._tree.schema
        return self.accepts if schemas.is_written_as_read(schema) else schemas.json_schema(schema, "serialization")

    @functools.cached_property
    def produces_in_airflow(self) -> bytes:  # type: ignore[override]
        return schemas.json_schema(schemas.as_airflow_writes(self._tree), "serialization")

    def decode(self, text: bytes) -> Any:
        return self._reader.read(text)

    def encode(self, value: Any) -> bytes:
        """A value that has its declared classes is only written. Any other is judged by its JSON.

        So a dict may stand for a dataclass, and a tuple for a list.
        """
        analysis, value = self._analysis, _collected(value)
        with _depth_limited():
            survey = Survey(value, analysis.root, is_written_by_schema=analysis.needs_schema)
            # The declared type is the faster guide, but would drop the fields of a subclass.
            writer = self._writer if analysis.needs_schema or survey.is_exact else UNTYPED_WRITER
            text = writer.write(value, analysis.root)
        must_be_read = not survey.conforms or analysis.has_checks or analysis.can_be_misread
        if not must_be_read and not self._runs_own_code:
            return text
        try:
            read = self.decode(text)
        except Exception:
            # Its consumer may have another type or language. One with this type will fail, and name the field.
            if survey.conforms and (analysis.may_be_one_way or not must_be_read):
                return text
            raise
        if analysis.can_be_misread:
            compare(value, read, analysis.root)
        if self._runs_own_code:
            self._require_unchanged(value, read, text)
        return text

    def refuse_changes(self, value: Any) -> None:
        if not self._runs_own_code:
            return
        try:
            text = self._writer.write(value, self._analysis.root)
            read = self.decode(text)
        except Exception:
            return
        self._require_unchanged(value, read, text)

    def refuse_misreading(self, value: Any, as_written: Callable[[Any], Any]) -> None:
        # Airflow keeps the classes within any record but a model, so a plain consumer may get its unions right.
        is_model = hasattr(value, "model_dump")
        if not (self._analysis.can_be_misread if is_model else self._analysis.has_clashing_names):
            return
        try:
            read = self.decode(encode(as_written(value)))
        except Exception:
            return
        compare(value, read, self._analysis.root)

    def _require_unchanged(self, value: Any, read: Any, text: bytes) -> None:
        """A serializer may round, and a validator may tidy what none has seen yet, if a second trip changes no more."""
        root, has_serializers = self._analysis.root, self._analysis.has_serializers
        # Writing a table again is costly, and its new path would differ anyway.
        again = self._rewritten(read) if has_serializers or b'"$file"' not in text else None
        if again == text:
            return
        if has_serializers and not (again and is_same_json(json.loads(again), json.loads(text))):
            refuse_drift(value, read, root)
        found = list(changes(value, read, root))
        if found and not any(change.is_repeat for change in found):
            found = list(changes(read, self.decode(again or self._writer.write(read, root)), root))
        if found:
            raise ValueRefused.at(max(found, key=lambda change: change.is_repeat).path, _CHANGED)

    def _rewritten(self, read: Any) -> bytes | None:
        try:
            return self._writer.write(read, self._analysis.root)
        except ValueRefused:
            return None

    def encode_default(self, value: Any) -> bytes:
        return self._writer.write(value, self._analysis.root) if self._analysis.needs_schema else encode(value)


_codecs: dict[Any, Codec] = {}


def codec_for(annotation: Any, names: Names | None = None) -> Codec:
    """`names` has resolved the annotation, if it is from a signature."""
    if names is None:
        names = Names()
        annotation = names.resolve(annotation, {})
    # Unions are equal whatever their order, but are not read alike.
    key = annotation, repr(annotation), *names.found.items()
    try:
        hash(key)
    except TypeError:
        return _build(annotation, names)
    if key not in _codecs:
        _codecs[key] = _build(annotation, names)
    return _codecs[key]


def encode(value: Any) -> bytes:
    """The JSON of a value with no declared type."""
    value = _collected(value)
    with _depth_limited():
        Survey(value, UNTYPED)
        return UNTYPED_WRITER.write(value, UNTYPED)


def encode_xcom(key: str, value: Any) -> bytes:
    with about_xcom(key):
        return encode(value)


def decode(text: bytes) -> Any:
    """Plain JSON, apart from the files and tables in it."""
    value = json.loads(text, parse_constant=refuse_constant)
    try:
        return open_references(value) if b'"$file"' in text else value
    except ValueError as error:
        raise ValueRefused(str(error)) from None


def _build(annotation: Any, names: Names) -> Codec:
    if annotation in (Any, Never, NoReturn):
        return Codec()
    try:
        return _TypedCodec(build_tree(annotation, names))
    except Exception as error:
        return Codec(f"pydantic cannot use its type ({str(error).strip().splitlines()[0] if str(error) else error!r})")


def _collected(value: Any) -> Any:
    return list(value) if isinstance(value, GeneratorType | map | filter | zip) else value


@contextlib.contextmanager
def _depth_limited() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ValueRefused("it is not JSON: it holds itself, or is nested too deeply") from None
