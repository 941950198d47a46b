"""The language server's handlers: each turns one request into a question about the checked project."""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from coordinator.cli.lsp import presentation
from coordinator.cli.lsp.analysis import BackgroundCheck
from coordinator.cli.lsp.answers import AtCursor
from coordinator.cli.lsp.documents import Documents, is_yaml, path_of
from coordinator.cli.lsp.handler_source import handlers_at, locate_parameter
from coordinator.cli.lsp.python_answers import at_python_cursor
from coordinator.cli.lsp.template_answers import rendered_at
from coordinator.cli.lsp.yaml_answers import at_yaml_cursor
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Diagnostic

_WATCHED = "**/{*.{py,zip,yaml,yml,json,toml,ini,cfg,csv,txt,sql,sh,j2,jinja,go,ts,java},.airflowignore,.env}"
_REST_OF_WORD = re.compile(r"[\w$.@-]*")

_AtPosition = types.DefinitionParams | types.HoverParams | types.ReferenceParams | types.CompletionParams


class _Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls applies a partial edit by Python's idea of a line, which is not an editor's.
        super().__init__("coordinator", version("task-coordinator"), types.TextDocumentSyncKind.Full)
        self.folders: Sequence[Path] = ()
        self.config_file: Path | None = None
        self.analysis: BackgroundCheck | None = None
        self.was_shut_down = False
        self._published: dict[Path, list[types.Diagnostic]] = {}
        self._edited: set[Path] = set()
        self._unplaced: list[Diagnostic] = []

    @property
    def documents(self) -> Documents:
        return Documents(self.workspace, self.analysis.root if self.analysis else Path.cwd())

    def begin(self) -> None:
        loop = asyncio.get_running_loop()

        def announce(message: str) -> None:
            loop.call_soon_threadsafe(self.window_log_message, types.LogMessageParams(types.MessageType.Info, message))

        folders = [path_of(folder.uri) for folder in self.workspace.folders.values()]
        root = Path(self.workspace.root_path or next(iter(folders), Path.cwd()))
        self.analysis = BackgroundCheck(
            root, self.folders, self.config_file, lambda: self.documents.unsaved_yaml(), self._publish, announce
        )
        self.check()

    def check(self, uri: str | None = None, *, is_typing: bool = False) -> None:
        """The file with this URI gets an answer even if its diagnostics stay the same."""
        if uri:
            self._edited.add(path_of(uri))
        if self.analysis and not self.was_shut_down:
            self.analysis.request_check(is_typing=is_typing)

    async def at_cursor(self, params: _AtPosition) -> AtCursor:
        if not self.analysis or not (project := await self.analysis.project()):
            return AtCursor()
        document = self.documents.at(path_of(params.text_document.uri))
        line, column = document.line_and_column(params.position)
        if document.is_yaml:
            return at_yaml_cursor(project, document, line, column)
        return at_python_cursor(project, document, line, column) if document.path.suffix == ".py" else AtCursor()

    def _publish(self) -> None:
        if not self.analysis or self.was_shut_down:
            return
        documents, unplaced = self.documents, []
        by_file: dict[Path, list[types.Diagnostic]] = {path: [] for path in (*self._published, *self._edited)}
        for diagnostic in self.analysis.diagnostics:
            if (location := diagnostic.location) and not (path := self.analysis.root / location.file).is_dir():
                by_file.setdefault(path, []).append(presentation.as_diagnostic(diagnostic, location, documents))
            else:
                unplaced.append(diagnostic)
        for path, found in by_file.items():
            if path in self._edited or found != self._published.get(path):
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(documents.at(path).uri, found))
        for diagnostic in (diagnostic for diagnostic in unplaced if diagnostic not in self._unplaced):
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"coordinator: {diagnostic}"))
        self._published = {path: found for path, found in by_file.items() if found}
        self._edited, self._unplaced = set(), unplaced


_server = _Server()


def serve(folders: Sequence[Path], config_file: Path | None) -> int:
    """Until the editor says to exit, or goes away. Returns the exit status that the protocol asks for."""
    _server.folders, _server.config_file = folders, config_file
    # The protocol gets standard output to itself, and whatever else is printed goes to the editor's log.
    protocol = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        _server.start_io(stdout=protocol)
    finally:
        if _server.analysis:
            _server.analysis.close()
    return 0 if _server.was_shut_down else 1


@_server.feature(types.INITIALIZED)
def _initialized(params: types.InitializedParams) -> None:
    _server.begin()
    workspace = _server.client_capabilities.workspace
    if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(_WATCHED)])
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        _server.client_register_capability(types.RegistrationParams([registration]))


@_server.feature(types.SHUTDOWN)
def _shutdown(params: None) -> None:
    _server.was_shut_down = True


@_server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    _server.check(params.text_document.uri)


@_server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    """Other files are checked when they are saved, since checking them means running them."""
    if is_yaml(path_of(params.text_document.uri)):
        _server.check(params.text_document.uri, is_typing=True)


@_server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    _server.check(params.text_document.uri)


@_server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    _server.check()


@_server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
    _server.check()


@_server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def _definition(params: types.DefinitionParams) -> list[types.Location] | None:
    found, documents = await _server.at_cursor(params), _server.documents
    if found.task:
        return [documents.locate(found.task)]
    places = [
        locate_parameter(handler, found.parameter, documents) if found.parameter else handler.location
        for handler in found.handlers
    ]
    return list(map(documents.locate, dict.fromkeys(places))) or None


@_server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    if _server.analysis and (project := await _server.analysis.project()):
        document = _server.documents.at(path_of(params.text_document.uri))
        if fields := rendered_at(project, document, *document.line_and_column(params.position)):
            return presentation.as_rendered(fields)
    return presentation.as_hover(await _server.at_cursor(params))


@_server.feature(types.TEXT_DOCUMENT_REFERENCES)
async def _references(params: types.ReferenceParams) -> list[types.Location] | None:
    """From a handler, or from any one of its stubs, to all of them."""
    found, documents = await _server.at_cursor(params), _server.documents
    if not _server.analysis or not (project := await _server.analysis.project()):
        return None
    document = documents.at(path_of(params.text_document.uri))
    handlers: list[Handler] = handlers_at(project.handlers, document, *document.line_and_column(params.position))
    handlers = handlers or found.handlers
    places = [handler.location for handler in handlers if params.context.include_declaration]
    for checked in project.dags.values():
        places += (checked.dag.tasks[i].location for i, handler in checked.handlers.items() if handler in handlers)
    return list(map(documents.locate, dict.fromkeys(places))) or None


@_server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["$", " ", "{", "[", "("]))
async def _completion(params: types.CompletionParams) -> types.CompletionList:
    found = await _server.at_cursor(params)
    document = _server.documents.at(path_of(params.text_document.uri))
    line, column = document.line_and_column(params.position)
    rest = _REST_OF_WORD.match(document.lines[line], column)
    replaced = document.span(line, found.start, rest.end() if rest else column)
    choices = found.choices
    if document.is_yaml and document.lines[line][: found.start].endswith(('"', "'")):
        choices = [replace(choice, text=None) for choice in choices]
    items = [presentation.as_completion(choice, order, replaced) for order, choice in enumerate(choices)]
    return types.CompletionList(is_incomplete=False, items=items)


@_server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    documents, path, actions = _server.documents, path_of(params.text_document.uri), []
    lines = range(params.range.start.line + 1, params.range.end.line + 2)
    for diagnostic in _server.analysis.diagnostics if _server.analysis else ():
        location = diagnostic.location
        if location and location.line in lines and documents.at(location.file).path == path:
            actions.append(presentation.as_quick_fix(diagnostic, location, documents))
    return [action for action in actions if action]
