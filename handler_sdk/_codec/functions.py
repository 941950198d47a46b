"""A Python function seen through its signature: described for checks, and bound to a try's arguments."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from handler_sdk._codec import tables
from handler_sdk._codec.names import ANNOTATION_OPTIONS, Names
from handler_sdk._codec.values import Codec, ValueRefused, codec_for
from handler_sdk._context_keys import CONTEXT_KEYS

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_SIGNATURE_OPTIONS = {f"annotation_{name}": value for name, value in ANNOTATION_OPTIONS.items()}


class ArgumentsRefused(Exception):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__("\n".join(faults.values()))
        self.names = list(faults)


@dataclass(frozen=True)
class _Parameter:
    codec: Codec
    default: Any
    """Python's own, or `Parameter.empty`."""
    field: Any
    """A pydantic `Field` that has the default in place of Python, or None."""

    @property
    def is_required(self) -> bool:
        return self.field is None and self.default is inspect.Parameter.empty


class TypedFunction:
    """`local_names` are those of the function in which this one was declared, if it was.

    Nothing is imported for the annotations of a function that is not a handler.
    """

    def __init__(
        self, function: Callable[..., Any], local_names: Mapping[str, Any] | None = None, *, is_handler: bool = True
    ) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.signature = inspect.signature(function, **_SIGNATURE_OPTIONS)
        source = inspect.unwrap(getattr(function, "func", function))
        module = sys.modules.get(getattr(source, "__module__", ""))
        self._scope = getattr(source, "__globals__", None) or (vars(module) if module else {})
        self._local_names = {**(local_names or {}), **dict(_enclosed_by(source))}
        self._is_handler = is_handler
        self._warnings: list[str] = []
        self.parameters = {
            n: self._parameter(p) for n, p in self.signature.parameters.items() if p.kind not in _VARIADIC
        }
        self.result = self._codec("the result", *self._resolve(self.signature.return_annotation))

    @classmethod
    def describe_task(cls, function: Callable[..., Any], *, is_stub: bool) -> dict[str, Any]:
        """The `description` of one of Airflow's tasks. It writes the result of any but a stub in its own way."""
        typed = cls(function, is_handler=False)
        return typed.description if is_stub else typed.description | {"returns": typed.result.produces_in_airflow}

    def faults(self) -> Iterator[str]:
        """Why this function cannot be a handler."""
        for name, parameter in self.signature.parameters.items():
            if parameter.kind in _VARIADIC:
                stars = "*" if parameter.kind is parameter.VAR_POSITIONAL else "**"
                yield f"`{self.name}` takes `{stars}{name}`, but a handler must name each of its parameters"
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                yield f"`{name}` of `{self.name}` is positional-only, but arguments bind by name"
            elif name in CONTEXT_KEYS:
                yield (
                    f"`{name}` of `{self.name}` is the name of a context key; "
                    f'rename it, or read `get_current_context()["{name}"]`'
                )

    def warnings(self) -> list[str]:
        """Which parts of the signature are passed as plain JSON, unchecked, and why."""
        return self._warnings

    def warm_up(self) -> None:
        """Do now the imports that each fork of this process would otherwise repeat."""
        codecs = [self.result, *(parameter.codec for parameter in self.parameters.values())]
        with contextlib.suppress(ValueError):  # The try that needs the missing library will say so.
            tables.warm_up({cls for codec in codecs for cls in codec.classes})

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of the protocol's `Handler` that come from the signature."""
        parameters = []
        for name, parameter in self.parameters.items():
            described = {"name": name, "schema": parameter.codec.accepts, "required": parameter.is_required}
            default = parameter.field.default if parameter.field else parameter.default
            is_made_each_time = parameter.field and parameter.field.default_factory
            # Encoding an iterator would use it up.
            if not parameter.is_required and not is_made_each_time and not isinstance(default, Iterator):
                with contextlib.suppress(ValueRefused):
                    described["default_value"] = parameter.codec.encode_default(default)
            parameters.append(described)
        return {"name": self.name, "parameters": parameters, "returns": self.result.produces}

    def bind(self, arguments: Mapping[str, bytes]) -> dict[str, Any]:
        faults = {n: f"`{self.name}` has no parameter `{n}`" for n in arguments if n not in self.parameters}
        bound = {}
        for name, parameter in self.parameters.items():
            if name in arguments:
                try:
                    bound[name] = parameter.codec.decode(arguments[name])
                except ValueRefused as error:
                    faults[name] = f"the argument `{name}` does not fit `{self.name}`: {error}"
            elif parameter.field:
                bound[name] = parameter.field.get_default(call_default_factory=True, validated_data=bound)
            elif parameter.is_required:
                faults[name] = f"`{self.name}` needs the argument `{name}`"
        if faults:
            raise ArgumentsRefused(faults)
        return bound

    def _parameter(self, parameter: inspect.Parameter) -> _Parameter:
        annotation, names = self._resolve(parameter.annotation)
        default = parameter.default
        if _is_field(default):
            annotation, default = Annotated[annotation, default], parameter.empty
        marks = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
        fields = [mark for mark in marks if _is_field(mark) and not mark.is_required()]
        what = f"the parameter `{parameter.name}`"
        read = _Parameter(
            self._codec(what, annotation, names), default, fields[-1] if fields and default is parameter.empty else None
        )
        # One with a default may be there only for a unit test to replace.
        for cls in read.codec.unknown_classes if read.is_required else ():
            self._warn(what, f"`{cls.__name__}` has no JSON form")
        return read

    def _resolve(self, annotation: Any) -> tuple[Any, Names]:
        """One annotation at a time, so that a name that cannot be resolved costs only its own check."""
        names = Names(self._local_names, may_import=self._is_handler)
        return Any if annotation is inspect.Parameter.empty else names.resolve(annotation, self._scope), names

    def _codec(self, what: str, annotation: Any, names: Names) -> Codec:
        codec = codec_for(annotation, names)
        for problem in filter(None, [*names.problems, codec.problem]):
            self._warn(what, problem)
        return codec

    def _warn(self, what: str, problem: str) -> None:
        self._warnings.append(f"in {what} of `{self.name}`, {problem}, so plain JSON is passed there, unchecked")


def _is_field(value: Any) -> bool:
    """Whether pydantic's `Field` made a value. A handler with simple types never needs its slow module."""
    module = sys.modules.get("pydantic.fields")
    return module is not None and isinstance(value, module.FieldInfo)


def _enclosed_by(function: Any) -> Iterator[tuple[str, Any]]:
    """The variables of outer functions that a function uses."""
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    for name, cell in zip(names, getattr(function, "__closure__", None) or (), strict=False):
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents
