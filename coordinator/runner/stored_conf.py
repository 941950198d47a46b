"""A run's conf is stored with `MASK` in place of each text that holds a secret. This takes them out and puts them back.

A secret is named by its path, such as `db.password` or `keys[0]`.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.masking import MASK, Masker
from coordinator.model.run import Run
from coordinator.model.wording import listed

Conf = dict[str, Any]


def concealed(conf: Conf, masker: Masker) -> Conf:
    """A copy without the text that is under a sensitive name or that holds a secret."""
    stored: Conf = masker.names.redact(conf)
    for _, holder, key in _texts(stored):
        if masker.mask(holder[key]) != holder[key]:
            holder[key] = MASK
    return stored


def secrets_of(stored: Conf, whole: Conf) -> dict[str, str]:
    """By name, what `whole` has where `stored` has a gap."""
    gaps = {name for name, holder, key in _texts(stored) if holder[key] == MASK}
    return {name: holder[key] for name, holder, key in _texts(whole) if name in gaps}


def is_same_but_for_secrets(stored: Conf, whole: Conf) -> bool:
    secrets, compared = secrets_of(stored, whole), copy.deepcopy(whole)
    for name, holder, key in _texts(compared):
        if name in secrets:
            holder[key] = MASK
    return compared == stored


def restored(run: Run, given: Conf, ask: Callable[[str], str | None], known: Mapping[str, str] = {}) -> Conf:
    """A run's conf with `given` laid over it. A secret that is still missing is taken from `known`, or asked for."""
    conf: Conf = _merged(copy.deepcopy(run.conf), given)
    filled = secrets_of(run.conf, given)
    gaps = [(name, holder, key) for name, holder, key in _texts(conf) if holder[key] == MASK and name not in filled]
    for name, holder, key in gaps:
        if (secret := known[name] if name in known else ask(name)) is None:
            names = listed(name for name, _, _ in gaps if name not in known)
            command = f"`coordinator resume {run.reference} --conf`" if run.cause else "--conf"
            message = f"the run's conf had secrets, which are not stored: {names}"
            raise DiagnosticError(Code.MISSING_SECRET, message, hint=f"give them again with {command}")
        holder[key] = secret
    return conf


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over


def _texts(holder: Any, path: str = "") -> Iterator[tuple[str, Any, str | int]]:
    """The name of each text, with the container and the key at which it lies."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        name = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}" if path else key
        if isinstance(value, dict | list):
            yield from _texts(value, name)
        elif isinstance(value, str):
            yield name, holder, key
