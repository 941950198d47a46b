"""Reads whether a method of a sensor's subclass leaves the choice of dates to its base."""

import ast
import re

from coordinator.readers.python.scope import FunctionNode

_MAY_BEAR_ON_DATES = re.compile("date|delta|dttm|^__")


def leaves_dates_alone(method: FunctionNode, *, is_override: bool) -> bool:
    """True if it uses no attribute about dates, and gives no other code the sensor.

    An override must also call the method of its base with its own arguments, and give those to nothing else.
    """
    if isinstance(method, ast.Lambda) or method.decorator_list or not method.args.args:
        return False
    own = method.args.args[0].arg
    guarded = {node.arg for node in ast.walk(method.args) if isinstance(node, ast.arg)} if is_override else {own}
    harmless: set[ast.AST] = set()
    calls_its_base = False
    for node in ast.walk(method):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")) as base, method.name), positional, named):
                given = [getattr(each, "value", each) for each in (*positional, *named)]
                if not all(isinstance(each, ast.Name) and each.id in guarded for each in given):
                    return False
                harmless.update(given, base.args)
                calls_its_base = True
            case ast.Attribute(ast.Name(name) as owner, attribute, use) if name == own:
                if _MAY_BEAR_ON_DATES.search(attribute) or (isinstance(use, ast.Store) and "external" in attribute):
                    return False
                harmless.add(owner)
            case ast.Name(name) if name in guarded and node not in harmless:
                return False
    return calls_its_base or not is_override
