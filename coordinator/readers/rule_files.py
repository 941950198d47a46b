"""Lists the files of `checks/rules`, so that the configuration can know their codes without importing them."""

import functools
from pathlib import Path

from coordinator.model.codes import Code

_FOLDER = Path(__file__).parents[1] / "checks" / "rules"


@functools.cache
def rule_modules() -> dict[Code, str]:
    """The name of each rule's module."""
    return {
        Code(path.stem.replace("_", "-")): f"coordinator.checks.rules.{path.parent.name}.{path.stem}"
        for path in sorted(_FOLDER.glob("*/[a-z]*.py"))
    }


def all_codes() -> dict[str, Code]:
    """The rules' and the others, by slug."""
    return {code.slug: code for code in (*Code, *rule_modules())}
