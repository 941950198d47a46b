"""Which Python classes a type holds, and where. `analysis` works them out."""

import sys
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

UNKNOWN_JSON = "unknown"


@dataclass(eq=False)
class Form:
    """One member of a union, or all of a type that is not one."""

    kind: str
    """One of "scalar", "list", "dict", "record", "typed-dict", "secret", "any", or "custom" for a serializer's."""
    cls: type
    json_type: str = UNKNOWN_JSON
    items: "Slot" = field(default_factory=lambda: UNTYPED)
    keys: "Slot" = field(default_factory=lambda: UNTYPED)
    positions: "list[Slot] | None" = None
    fields: "dict[str, Slot]" = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    values: frozenset[Any] | None = None
    """Those of a `Literal`."""
    media_type: str | None = None
    is_in_model: bool = False
    """True for a record that a model writes, as this class even if it is of a subclass."""
    computed: frozenset[str] = frozenset()
    """The fields that are written and not read."""
    converts_when_made: bool = False
    """True for a record whose class runs its validators or `__post_init__` itself."""
    other_classes: tuple[type, ...] = ()
    serializer: Any = None
    """The type's own function that writes a "custom" form."""


@dataclass(eq=False)
class Slot:
    """A place in a value, with the forms that may fill it."""

    forms: list[Form] = field(default_factory=list)
    must_be_equal: bool = False
    """True if even a value of the right class could be misread here."""

    def forms_of(self, cls: type) -> list[Form]:
        """Those that an instance of `cls` has. There are none for a stand-in, such as a dict for a dataclass."""
        nearest = (cls,) if cls in (bool, datetime) else (*cls.__mro__[:-1], *((float,) if cls is int else ()))
        for base in (*nearest, object):
            if found := [form for form in self.forms if form.cls is base or base in form.other_classes]:
                return found
        return []

    @classmethod
    def merged(cls, slots: "list[Slot]") -> "Slot":
        if len(slots) == 1:
            return slots[0]
        forms = dict.fromkeys(form for slot in slots for form in slot.forms)
        return cls(list(forms), any(slot.must_be_equal for slot in slots))


UNTYPED: Slot = Slot()
UNTYPED.forms.append(Form("any", object))


def secret_classes() -> tuple[type, ...]:
    """Pydantic's. Their module is slow to import, and nothing is a secret until something else has imported it."""
    module = sys.modules.get("pydantic.types")
    return (module.SecretStr, module.SecretBytes, module.Secret) if module else ()
