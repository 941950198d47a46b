"""Reads what a function takes from its context, and what it pushes."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from coordinator.model.facts import Body, LoosePull, Mention, Pull, Reads
from coordinator.readers.python.loops import read_loop_variables, varies_in_a_loop
from coordinator.readers.python.returns import read_returns
from coordinator.readers.python.scope import FunctionNode, Role, Scope

_PULL_PARAMETERS = ("task_ids", "dag_id", "key", "include_prior_dates")
_PULL_WITHIN_THE_RUN = {"task_ids", "key", "map_indexes", "default"}
_ACCESSES = (ast.Subscript, ast.Compare, ast.Call)
_ABOUT_A_RELEASE = re.compile("version|airflow_?v?_?[23]", re.IGNORECASE)


def read_body(scope: Scope, enclosing: Sequence[ast.AST]) -> Body:
    """`enclosing` are the nodes around the function, outermost first."""
    pushes = list(_pushed_keys(scope))
    return Body(
        Reads(
            names=_keys_read(scope, Role.CONTEXT),
            params=_keys_read(scope, Role.PARAMS),
            pulls=tuple(_pulls(scope)),
            loose_pulls=tuple(_loose_pulls(scope)),
        ),
        read_returns(scope),
        pushes=tuple(key for key in pushes if key is not None),
        may_push_more=None in pushes or _hands_on_the_instance(scope),
        loop_variables=tuple(read_loop_variables(scope, enclosing)),
        attributes=_attributes(scope),
        optional_parameters=tuple(_optional_parameters(scope)),
        own_defaults=tuple(_own_defaults(scope, enclosing)),
        keywords=tuple(dict.fromkeys(node.arg for node in scope.nodes if isinstance(node, ast.keyword) and node.arg)),
    )


def _keys_read(scope: Scope, role: Role) -> tuple[Mention, ...]:
    """Each `mapping["key"]`, unless the function sets that key, or allows for its absence."""
    reads, allowed_for = [], set()
    for node in (node for node in scope.nodes if isinstance(node, _ACCESSES)):
        match node:
            case ast.Subscript(owner, ast.Constant(str(key)), ast.Load()) if scope.role_of(owner) is role:
                if not is_guarded(scope, node):
                    reads.append(scope.mention(key, node.slice, is_conditional=_is_conditional(scope, node)))
            case (
                ast.Subscript(owner, ast.Constant(str(key)))
                | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [owner])
                | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [ast.Call(ast.Attribute(owner))])
                | ast.Call(ast.Attribute(owner, "get" | "setdefault"), [ast.Constant(str(key)), *_])
            ) if scope.role_of(owner) is role:
                allowed_for.add(key)
            case ast.Call(ast.Attribute(owner, "update")) | ast.Subscript(owner, _, ast.Store()) if (
                scope.role_of(owner) is role
            ):
                return ()
    return tuple(read for read in reads if read.name not in allowed_for)


def _pulls_within_the_run(scope: Scope) -> Iterator[tuple[ast.Call, dict[str | None, ast.expr]]]:
    """Each with its arguments by name."""
    for call in _calls_of(scope, "xcom_pull"):
        assert isinstance(call.func, ast.Attribute)
        given = dict(zip(_PULL_PARAMETERS, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
        if scope.role_of(call.func.value) is Role.INSTANCE and given.keys() <= _PULL_WITHIN_THE_RUN:
            yield call, given


def _loose_pulls(scope: Scope) -> Iterator[LoosePull]:
    for call, given in _pulls_within_the_run(scope):
        key = given.get("key", ast.Constant("return_value"))
        if _is_none(key) and not is_guarded(scope, call):
            yield LoosePull(scope.mention("None", key).location, None)
        elif _is_none(given.get("task_ids", ast.Constant(None))) and not is_guarded(scope, call):
            name = str(key.value) if isinstance(key, ast.Constant) else ""
            yield LoosePull(scope.mention("xcom_pull", call.func).location, name)


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _pulls(scope: Scope) -> Iterator[Pull]:
    for call, given in _pulls_within_the_run(scope):
        ids = given.get("task_ids")
        is_conditional = "default" in given or _is_conditional(scope, call)
        key = _literal(scope, given.get("key"), is_conditional)
        for node in ids.elts if isinstance(ids, ast.List | ast.Tuple | ast.Set) else [ids]:
            if task_id := _literal(scope, node, is_conditional):
                yield Pull(task_id, None if isinstance(ids, ast.List | ast.Tuple | ast.Set) else key)


def _pushed_keys(scope: Scope) -> Iterator[str | None]:
    """None for a key that is computed."""
    for call in _calls_of(scope, "xcom_push"):
        keys = [*(keyword.value for keyword in call.keywords if keyword.arg == "key"), *call.args, None]
        key = _literal(scope, keys[0], False)
        yield key.name if key else None


def _hands_on_the_instance(scope: Scope) -> bool:
    """True if other code gets the context or the task instance, with which it could push."""
    for node in scope.nodes:
        if scope.role_of(node) in (Role.CONTEXT, Role.INSTANCE):
            match scope.parents.get(node):
                case ast.Attribute() | ast.Subscript() | ast.Compare():
                    pass
                case ast.Assign([target]) | ast.AnnAssign(target) if scope.role_of(target):
                    pass
                case _:
                    return True
    return False


def _attributes(scope: Scope) -> dict[str, tuple[str, ...]]:
    found = defaultdict(list)
    for name in filter(scope.is_unchanged, sorted(scope.parameters)):
        for use in scope.uses[name]:
            parent = scope.parents.get(use)
            if isinstance(parent, ast.Attribute) and not (_is_conditional(scope, use) or is_guarded(scope, use)):
                found[name].append(parent.attr)
    return {name: tuple(attributes) for name, attributes in found.items()}


def _optional_parameters(scope: Scope) -> Iterator[Mention]:
    for parameter, default in scope.defaults():
        if _is_none(default) and scope.uses[parameter.arg]:
            yield scope.mention(parameter.arg, parameter)


def _own_defaults(scope: Scope, enclosing: Sequence[ast.AST]) -> Iterator[tuple[Mention, bool]]:
    for parameter, default in scope.defaults():
        if not _is_none(default) and scope.uses[parameter.arg]:
            yield scope.mention(parameter.arg, parameter), varies_in_a_loop(default, enclosing)


def _calls_of(scope: Scope, method: str) -> Iterator[ast.Call]:
    """Those of its asynchronous twin too."""
    for node in scope.nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in (method, f"a{method}"):
            yield node


def _literal(scope: Scope, node: ast.expr | None, is_conditional: bool) -> Mention | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return scope.mention(node.value, node, is_conditional=is_conditional)
    return None


def _is_conditional(scope: Scope, node: ast.AST) -> bool:
    for parent, child in scope.ancestry(node):
        if isinstance(parent, ast.If | ast.IfExp) and child is not parent.test:
            return True
        if isinstance(parent, ast.BoolOp | ast.match_case | ast.ExceptHandler | FunctionNode):
            return True
    return False


def is_guarded(scope: Scope, node: ast.AST, errors: Collection[str] | None = None) -> bool:
    """True if an error there is caught for good, or if the code there is meant for another release of Airflow.

    `errors` are the names of the classes that count, by default all.
    """
    for parent, child in scope.ancestry(node):
        match parent:
            case ast.Try(body, handlers) | ast.TryStar(body, handlers) if child in body:
                if any(_may_catch(each.type, errors) and not isinstance(each.body[-1], ast.Raise) for each in handlers):
                    return True
            case ast.With(items) if any("suppress" in ast.unparse(item) for item in items):
                return True
            case ast.If(test) | ast.IfExp(test) if _ABOUT_A_RELEASE.search(ast.unparse(test)):
                return True
    return False


def _may_catch(caught: ast.expr | None, errors: Collection[str] | None) -> bool:
    match caught:
        case ast.Tuple(classes):
            return any(_may_catch(each, errors) for each in classes)
        case ast.Name(name) | ast.Attribute(_, name) if errors and name.endswith(("Error", "Exception")):
            return name in (*errors, "Exception", "BaseException")
    return True
