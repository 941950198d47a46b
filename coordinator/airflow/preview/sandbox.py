"""A Jinja environment that renders as a Dag's own does, but with stand-ins, within limits, and without acting."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, GeneratorType, TracebackType
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.nativetypes import NativeCodeGenerator, NativeEnvironment, native_concat
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment, is_internal_attribute
from jinja2.visitor import NodeTransformer

from coordinator.airflow.preview.stand_ins import NeedsRun, StandIn, called, is_unknown, written
from coordinator.airflow.preview.trust import Trust, is_users_property, trust_in

MOST_STEPS = 1_000_000
"""The turns of loops and the calls in one template."""
MOST_CHARACTERS = 16 * 1024 * 1024
_MOST_COMPILED = 4096
_KEEPING = {
    *("append", "extend", "insert", "update", "setdefault", "dict", "Namespace", "cycle"),
    *("format", "join", "replace", "default", "d", "indent", "safe", "string", "trim"),
}
"""The methods and filters that only pass their arguments on, and so work with stand-ins among them."""
_PADDING = {"ljust", "rjust", "center", "zfill", "expandtabs", "indent", "batch", "slice"}
_OF_JINJA = ("_loop_vars", "_block_vars")
_SYNTAX = (
    *("block_start_string", "block_end_string", "variable_start_string", "variable_end_string"),
    *("comment_start_string", "comment_end_string", "line_statement_prefix", "line_comment_prefix"),
    *("trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline", "autoescape", "finalize"),
)
_TAG = re.compile(r"(\{\{.*?(?:\}\}|\Z))", re.DOTALL)
_MORE_THAN_VALUES = re.compile(r"\{[%#]|\{\{[-+]|-\}\}|\r")
_compiled: dict[object, CodeType] = {}


class TooMuch(BaseException):
    """A template has met a limit. Its argument completes "the template"."""


@dataclass(frozen=True)
class TemplateFailure(Exception):
    error: Exception
    source: str
    file: str | None
    line: int
    span: tuple[int, int] | None = None
    """The offsets of the tag, where they are known."""


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)
    calls_users_code: bool
    is_native: bool
    syntax: object
    _steps: int

    @classmethod
    def like(cls, env: jinja2.Environment, *, calls_users_code: bool) -> "Sandbox":
        """With the settings, macros and filters of `env`. One that is a sandbox already may have got new filters."""
        if isinstance(env, Sandbox):
            sandbox = env
        else:
            sandbox = cls.__new__(cls)
            vars(sandbox).update(vars(env), cache=None, bytecode_cache=None, binop_table=cls.default_binop_table)
            sandbox.extensions = {name: extension.bind(sandbox) for name, extension in env.extensions.items()}
            sandbox.calls_users_code, sandbox.is_native = calls_users_code, isinstance(env, NativeEnvironment)
            sandbox._steps = 0
            if sandbox.is_native:
                sandbox.code_generator_class = NativeCodeGenerator
        sandbox.syntax = _syntax_of(sandbox), sandbox.is_native
        sandbox.filters = {name: _guarded(name, "|", each) for name, each in env.filters.items()} | _INSERTED
        sandbox.tests = {name: _guarded(name, "is", each) for name, each in env.tests.items()}
        return sandbox

    def has_tags(self, source: str) -> bool:
        return self.variable_start_string in source or self.block_start_string in source or "{#" in source

    def render(self, source: str, file: str | None, context: Mapping[str, Any]) -> Any:
        """Raises `TemplateFailure`, `TooMuch` or `NeedsRun`."""
        if not self.has_tags(source) and self.syntax == _USUAL_SYNTAX and "\r" not in source:
            return source.removesuffix("\n")
        self._steps = 0
        variables = {**self.globals, **context}
        if self.syntax == _USUAL_SYNTAX and not _MORE_THAN_VALUES.search(source):
            try:
                return self._render_tags(source, file, variables)
            except jinja2.TemplateSyntaxError:
                pass
        try:
            template = self.template_class.from_code(self, self.compile(source), self.globals)
            return self.concat(template.root_render_func(template.new_context(variables, shared=True)))
        except Exception as error:
            raise self._failure(error, source, file) from None

    def _render_tags(self, source: str, file: str | None, variables: dict[str, Any]) -> str:
        """Compiling is the slow part, and most templates differ only between their tags, so each tag is compiled."""
        parts = _TAG.split(source.removesuffix("\n"))
        renderers = [_renderer_of(self.compile(tag)) for tag in parts[1::2]]
        context, offset = Context(self, variables, None, {}), 0
        for number, part in enumerate(parts):
            if number % 2:
                try:
                    parts[number] = "".join(renderers[number // 2](context, environment=self))
                except Exception as error:
                    line, span = source.count("\n", 0, offset) + 1, (offset, offset + len(part))
                    raise TemplateFailure(error, source, file, line, span) from None
            offset += len(part)
        return str(self.concat(parts))

    def _failure(self, error: Exception, source: str, file: str | None) -> TemplateFailure:
        """At the innermost template that was being rendered, which may be an included one."""
        line, frames = getattr(error, "lineno", 1), error.__traceback__
        for template, frame in _template_frames(frames):
            line = template.get_corresponding_lineno(frame.tb_lineno)
            if template.name and self.loader:
                source, file, _ = self.loader.get_source(self, template.name)
        return TemplateFailure(error, source, file, line)

    def compile(self, source: Any, name: Any = None, filename: Any = None, *args: Any, **kwargs: Any) -> Any:
        key = self.syntax, source, name, filename
        if key not in _compiled:
            if len(_compiled) >= _MOST_COMPILED:
                _compiled.clear()
            tree = _Limiting().visit(self.parse(source, name, filename))
            _compiled[key] = super().compile(tree.set_environment(self), name, filename)
        return _compiled[key]

    def concat(self, parts: Iterable[Any]) -> Any:
        kept, length = [], 0
        for part in parts:
            length += len(part) if isinstance(part, str) else 1
            _require_room(length)
            kept.append(part)
        return native_concat(kept) if self.is_native else "".join(kept)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return self.is_native or not is_internal_attribute(obj, attr)

    def wrap_str_format(self, value: Any) -> None:
        return None

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, StandIn):
            return StandIn(f"{written(obj)}.{attribute}")
        if not self.calls_users_code and is_users_property(obj, attribute):
            return StandIn(f"{type(obj).__name__}.{attribute}")
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if is_unknown(argument) or (isinstance(obj, str) and is_unknown(obj)):
            return StandIn(written(obj))[argument]
        if isinstance(argument, str) and not self.calls_users_code and is_users_property(obj, argument):
            return self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and {type(left), type(right)} == {str, StandIn}:
            return _bounded(str(left) + str(right))
        if isinstance(left, StandIn) or isinstance(right, StandIn) or (operator == "%" and is_unknown([left, right])):
            return StandIn(f"({written(left)} {operator} {written(right)})")
        if operator == "*":
            _require_room(_size(left) * _size(right) if hasattr(left, "__len__") or hasattr(right, "__len__") else 0)
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            _require_room(left.bit_length() * right * 64)
        return _bounded(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.step()
        if isinstance(function, Macro | LoopContext | jinja2.Undefined):
            return context.call(function, *args, **kwargs)
        own = {name: value for name, value in kwargs.items() if name not in _OF_JINJA}
        if isinstance(function, StandIn):
            return function(*args, **own)
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        is_ours = str(getattr(function, "__module__", "")).startswith("coordinator.")
        has_unknowns = is_unknown(args) or is_unknown(own) or (isinstance(owner, str) and is_unknown(owner))
        if is_ours or not callable(function) or self.may_call(function, name, args, own, has_unknowns):
            try:
                _require_small_result(name, (owner, *args) if isinstance(owner, str) else args, own)
                return _bounded(context.call(function, *args, **kwargs))
            except NeedsRun:
                pass
        name = next((key for key, value in self.globals.items() if value is function), name)
        _require_fit(name, function, args, own)
        is_method = isinstance(owner, str) or (hasattr(owner, "isoformat") and not isinstance(owner, type))
        return called(f"{written(owner)}.{name}" if is_method else name, args, own)

    def may_call(
        self, function: Any, name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any], has_unknowns: bool
    ) -> bool:
        """A function among the arguments may be called too, as the `key` of a sort is."""
        trust = trust_in(function)
        if has_unknowns and not (trust is Trust.PURE and name in _KEEPING):
            return False
        passed = (each for each in (*args, *kwargs.values()) if inspect.isroutine(each))
        allowed = (Trust.PURE, Trust.USERS) if self.calls_users_code else (Trust.PURE,)
        return trust in allowed and all(trust_in(each) in allowed for each in passed)

    def step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise TooMuch(f"makes more than {MOST_STEPS:,} calls and turns of its loops")


def _syntax_of(env: jinja2.Environment) -> tuple[object, ...]:
    return *(getattr(env, name) for name in _SYNTAX), *env.extensions


_USUAL_SYNTAX = _syntax_of(jinja2.Environment(extensions=["jinja2.ext.do"])), False


@functools.lru_cache(_MOST_COMPILED)
def _renderer_of(code: CodeType) -> Callable[..., Iterator[str]]:
    """The function that a tag was compiled to, which takes its environment as an argument."""
    names: dict[str, Any] = {"environment": None}
    exec(code, names)
    return names["root"]  # type: ignore[no-any-return]


def _template_frames(frames: TracebackType | None) -> Iterator[tuple[jinja2.Template, TracebackType]]:
    while frames:
        if template := frames.tb_frame.f_globals.get("__jinja_template__"):
            yield template, frames
        frames = frames.tb_next


_guards: dict[tuple[str, str, int], Callable[..., Any]] = {}


def _guarded(name: str, sign: str, function: Any) -> Callable[..., Any]:
    """A filter or a test that follows the same rules as a call. `sign` is what comes before its name."""
    if getattr(function, "__module__", None) == __name__:
        return function  # type: ignore[no-any-return]
    if known := _guards.get((name, sign, id(function))):
        return known
    first = getattr(getattr(function, "jinja_pass_arg", None), "name", None)

    @jinja2.pass_context
    def guard(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        env: Any = context.environment
        has_unknowns = is_unknown(args) or is_unknown(kwargs)
        if not isinstance(args[0], StandIn) and env.may_call(function, name, args, kwargs, has_unknowns):
            _require_small_result(name, args, kwargs)
            passed = {"context": context, "eval_context": context.eval_ctx, "environment": env}
            try:
                result = function(passed[first], *args, **kwargs) if first else function(*args, **kwargs)
                return _bounded(list(result) if isinstance(result, GeneratorType) else result)
            except NeedsRun:
                pass
        _require_fit(name, function, args, kwargs)
        applied = written(called(name, args[1:], kwargs)).removesuffix("()")
        return StandIn(f"{written(args[0])} {sign} {applied}")

    _guards[name, sign, id(function)] = guard
    return guard


def _require_fit(name: str, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """Raises the TypeError that the call would, though it is not made."""
    if inspect.isfunction(function):
        try:
            passed = [None] if hasattr(function, "jinja_pass_arg") else []
            inspect.signature(function, follow_wrapped=False).bind(*passed, *args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None


def _size(value: Any) -> int:
    return value if isinstance(value, int) else len(value) if isinstance(value, str | bytes | list | tuple) else 0


def _require_room(size: int) -> None:
    if size > MOST_CHARACTERS:
        raise TooMuch(f"gives more than {MOST_CHARACTERS:,} characters")


def _bounded(value: Any) -> Any:
    _require_room(value.bit_length() if isinstance(value, int) else _size(value))
    return value


def _require_small_result(name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """For the few that can make gigabytes in one step."""
    if name in _PADDING:
        _require_room(max(map(_size, (*args, *kwargs.values()))))
    elif name == "replace" and len(args) > 2 and all(type(each) is str for each in args[:3]):
        _require_room(args[0].count(args[1]) * len(args[2]))
    elif name == "join" and len(args) > 1:
        text, items = args[:2] if isinstance(args[1], list | tuple) else args[1::-1]
        if isinstance(items, list | tuple):
            _require_room(sum(_size(text) + len(item) for item in items if isinstance(item, str)))


@jinja2.pass_context
def _looped(context: Context, items: Any, targets: int) -> Iterator[Any]:
    env: Any = context.environment
    for item in items:
        env.step()
        yield _unpacked(context, item, targets)


@jinja2.pass_context
def _unpacked(context: Context, value: Any, targets: int) -> Any:
    return [value[number] for number in range(targets)] if targets and isinstance(value, StandIn) else value


_INSERTED = {"_looped": _looped, "_unpacked": _unpacked, "_bounded": jinja2.pass_context(lambda _, v: _bounded(v))}


class _Limiting(NodeTransformer):
    """Passes what is looped over, unpacked or joined with `~` through one of the filters above."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_looped", len(getattr(node.target, "items", ())))
        return node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        node.node = _filtered(node.node, "_unpacked", len(getattr(node.target, "items", ())))
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _filtered(self.generic_visit(node), "_bounded")


def _filtered(node: nodes.Node, name: str, *arguments: int) -> nodes.Filter:
    return nodes.Filter(node, name, list(map(nodes.Const, arguments)), [], None, None, lineno=node.lineno)
