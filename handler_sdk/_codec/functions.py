"""A Python function seen through its signature: described for checks, and bound to a try's arguments."""

import contextlib
import inspect
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from handler_sdk._codec.values import ValueRefused, codec_for, encode
from handler_sdk._context import CONTEXT_KEYS

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_SIGNATURE_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _SIGNATURE_OPTIONS["annotation_format"] = annotationlib.Format.FORWARDREF


class ArgumentsRefused(Exception):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__("\n".join(faults.values()))
        self.names = list(faults)


class TypedFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.signature = inspect.signature(function, **_SIGNATURE_OPTIONS)
        self.parameters = {n: p for n, p in self.signature.parameters.items() if p.kind not in _VARIADIC}
        source = inspect.unwrap(getattr(function, "func", function))
        module = sys.modules.get(getattr(source, "__module__", ""))
        scope = getattr(source, "__globals__", None) or (vars(module) if module else {})
        self._codecs = {n: codec_for(_resolve(p.annotation, scope)) for n, p in self.parameters.items()}
        self.result = codec_for(_resolve(self.signature.return_annotation, scope))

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

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of the protocol's `Handler` that come from the signature."""
        parameters = []
        for name, parameter in self.parameters.items():
            required = parameter.default is parameter.empty
            described = {"name": name, "schema": self._codecs[name].accepts, "required": required}
            # Encoding an iterator would use it up.
            if not required and not isinstance(parameter.default, Iterator):
                with contextlib.suppress(ValueRefused):
                    described["default_value"] = encode(parameter.default)
            parameters.append(described)
        return {"name": self.name, "parameters": parameters, "returns": self.result.produces}

    def bind(self, arguments: Mapping[str, bytes]) -> dict[str, Any]:
        faults = {n: f"`{self.name}` has no parameter `{n}`" for n in arguments if n not in self.parameters}
        bound = {}
        for name, parameter in self.parameters.items():
            if name in arguments:
                try:
                    bound[name] = self._codecs[name].decode(arguments[name])
                except ValueRefused as error:
                    faults[name] = f"the argument `{name}` does not fit `{self.name}`: {error}"
            elif parameter.default is parameter.empty:
                faults[name] = f"`{self.name}` needs the argument `{name}`"
        if faults:
            raise ArgumentsRefused(faults)
        return bound


def _resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    """One annotation at a time, so that a name imported only for type checkers costs only its own check."""
    if annotation is inspect.Parameter.empty:
        return Any
    if type(annotation) is type:
        return annotation
    try:
        holder = SimpleNamespace(__annotations__={"value": annotation})
        # Separate locals keep `typing` from reusing another module's meaning of a quoted name.
        return typing.get_type_hints(holder, scope, {}, include_extras=True)["value"]
    except Exception:
        return Any
