"""Finds the `@dag` functions that nothing calls, and that so define no Dag."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags import call_sites
from coordinator.airflow.dags.functions import sources
from coordinator.model.diagnostics import Code, Diagnostic, Location


def uncalled_dags(modules: Mapping[str, ModuleType]) -> Iterator[tuple[str, Diagnostic]]:
    """`modules` are those that were imported, by file. Whether another file calls a function is not known here."""
    called = {created.function for created in call_sites.created.values()}
    for file, module in modules.items():
        for name, value in list(vars(module).items()):
            function = inspection.dag_function(value)
            if function and function not in called and _is_forgotten(function, name, file):
                message = f"`{name}` is never called, so Airflow finds no Dag in it"
                location = Location(file, function.__code__.co_firstlineno)
                yield name, Diagnostic(Code.UNCALLED_DAG, message, location, f"add `{name}()` at the end of the file")


def _is_forgotten(function: Any, name: str, file: str) -> bool:
    """One that needs arguments is a factory, and one that other code names may be called where we do not see it."""
    if not inspect.isfunction(function) or function.__code__.co_filename != file:
        return False
    if any(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values()):
        return False
    return not _is_used(name, sources.tree(file))


def _is_used(name: str, tree: ast.Module) -> bool:
    for statement in tree.body:
        match statement:
            case ast.Expr(ast.Name()) | ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]):
                pass
            case _ if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(statement)):
                return True
    return False
