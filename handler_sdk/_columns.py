"""The columns that a table is declared to have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from handler_sdk import _files

_TYPES = (
    *("boolean", "integer", "float", "decimal", "string", "binary"),
    *("date", "timestamp", "time", "duration", "list", "struct", "any"),
)
TABLE_MEDIA_TYPE = "application/vnd.apache.arrow.file"
Keywords = dict[str, Any]
"""What a table's JSON Schema says of its columns. proto/README.md has the form."""


@dataclass(init=False, eq=False)
class Columns:
    """Says which columns a table has, as in `Annotated[pd.DataFrame, Columns({"shop": "string"})]`.

    A type that ends in `| None` allows nulls. It annotates a table of any library, or a `File` that holds one.
    """

    accepted: Keywords
    produced: Keywords

    def __init__(self, types: Mapping[str, str]) -> None:
        self.accepted = self.produced = {"x-columns": [_column(name, text) for name, text in types.items()]}

    @classmethod
    def _of(cls, accepted: Keywords, produced: Keywords) -> Self:
        columns = cls({})
        columns.accepted, columns.produced = accepted, produced
        return columns

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        node = _files.core_schema(TABLE_MEDIA_TYPE) if source is _files.File else handler(source)
        if source is not _files.File and node["type"] != "is-instance":
            raise TypeError(f"Columns annotates a table or a `File` itself, not {source}")
        return node | {"columns": self}


def _column(name: str, text: str) -> dict[str, Any]:
    kind, *rest = (part.strip() for part in str(text).split("|"))
    if not isinstance(name, str) or kind not in _TYPES or rest not in ([], ["None"]):
        raise ValueError(
            f"the column {name!r} is declared as {text!r}; give a name as text, and one of "
            f"{', '.join(_TYPES)}, perhaps with `| None`"
        )
    return {"name": name, "type": kind, "nullable": bool(rest)}
