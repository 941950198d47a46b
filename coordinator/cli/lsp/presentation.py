"""Turns diagnostics, fixes, signatures and choices into the editor's own forms."""

import re

from lsprotocol import types

from coordinator.cli.lsp.answers import AtCursor, Choice, RenderedField
from coordinator.cli.lsp.documents import Documents
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Diagnostic, Location
from coordinator.model.masking import is_sensitive
from coordinator.model.preview import SAMPLE_DATE
from coordinator.model.schema import SchemaView, show_signature
from coordinator.model.wording import clipped
from coordinator.render.previews import text_of

_LONGEST_RENDERED = 10_000
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def as_diagnostic(diagnostic: Diagnostic, location: Location, documents: Documents) -> types.Diagnostic:
    related = [types.DiagnosticRelatedInformation(documents.locate(r.location), r.role) for r in diagnostic.related]
    return types.Diagnostic(
        documents.at(location.file).range_of(location),
        "\n".join(filter(None, [diagnostic.message, diagnostic.hint, *diagnostic.notes])),
        _SEVERITIES[diagnostic.severity],
        diagnostic.code.slug,
        source="coordinator",
        related_information=related or None,
    )


def as_quick_fix(diagnostic: Diagnostic, location: Location, documents: Documents) -> types.CodeAction | None:
    """None if it has no fix, or if the word to replace is no longer there."""
    if not diagnostic.fix:
        return None
    document = documents.at(diagnostic.fix.location.file)
    if not (fix := diagnostic.fix.placed(document.lines)):
        return None
    return types.CodeAction(
        f"Change {fix.old} to {fix.new}",
        types.CodeActionKind.QuickFix,
        [as_diagnostic(diagnostic, location, documents)],
        is_preferred=True,
        edit=types.WorkspaceEdit({document.uri: [types.TextEdit(document.range_of(fix.location), fix.new)]}),
    )


def as_hover(found: AtCursor) -> types.Hover | None:
    sections = [section for handler in found.handlers if (section := _describe(handler, found.parameter))]
    if not sections:
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(sections)))


def as_rendered(fields: list[RenderedField]) -> types.Hover:
    sections = (
        _prose(f"{each.name} of {each.dag_id}.{each.task_id}, for a run dated {SAMPLE_DATE:%Y-%m-%d}:")
        + "\n\n"
        + _code(
            clipped(text_of(each.value).strip(), _LONGEST_RENDERED),
            each.language if isinstance(each.value, str) else "json",
        )
        for each in fields
    )
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(sections)))


def as_completion(choice: Choice, order: int, replaced: types.Range) -> types.CompletionItem:
    return types.CompletionItem(
        choice.label,
        kind=types.CompletionItemKind[choice.kind],
        detail=choice.detail or None,
        sort_text=f"{0 if choice.is_required else 1}{order:05}",
        text_edit=types.TextEdit(replaced, choice.text or choice.label),
    )


def _describe(handler: Handler, name: str | None) -> str | None:
    if name is None:
        return "\n\n".join(filter(None, [_code(show_signature(handler.signature)), _prose(handler.documentation)]))
    if not (parameter := handler.signature.parameters.get(name)):
        return None
    default = "..." if parameter.default is None or is_sensitive(name) else parameter.default
    heading = f"{name}: {SchemaView.of(parameter.schema).name()}" + ("" if parameter.required else f" = {default}")
    described = parameter.schema.get("description") if isinstance(parameter.schema, dict) else None
    return "\n\n".join(filter(None, [_code(heading), _prose(str(described or "")), _describe(handler, None)]))


def _code(text: str, language: str | None = "python") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language if language and language.isalnum() else 'text'}\n{text}\n{fence}"


def _prose(text: str) -> str:
    """Users' text stays text: nothing in it becomes a link, an image or HTML."""
    return re.sub(r"([\\`*_\[\]<>#!|~&])", r"\\\1", text.strip())
