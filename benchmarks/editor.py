"""Times the language server's answers, as an editor would see them."""

import asyncio
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks.harness import COORDINATOR, environment

_PAUSE_SECONDS = 0.3


async def editor_edits(folder: Path, name: str, files: int) -> list[float]:
    """In each file, misspell an argument and then mend it. YAML is typed, and Python is saved."""
    client = LanguageClient("benchmark", "1")
    answers: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: answers.put_nowait(params))

    async def answer(uri: str, count: int) -> None:
        while (params := await answers.get()).uri != uri or len(params.diagnostics) != count:
            pass

    await client.start_io(*COORDINATOR, "lsp", env=environment(folder))
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri()))
    client.initialized(types.InitializedParams())
    seconds = []
    for number in range(files):
        path, dag_uri = folder / "dags" / name.format(number), (folder / f"dags/dag_{number}.yaml").as_uri()
        right, uri = path.read_text(), path.as_uri()
        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "", 1, right)))
        await answer(uri, 0)
        for text in (right.replace("factor:", "factr:", 1), right):
            await asyncio.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            _edit(client, path, text)
            await answer(dag_uri, int(text != right))
            seconds.append(time.perf_counter() - began)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]
    return seconds


def _edit(client: LanguageClient, path: Path, text: str) -> None:
    uri, change = path.as_uri(), types.TextDocumentContentChangeWholeDocument(text)
    client.text_document_did_change(
        types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, uri), [change])
    )
    if path.suffix == ".py":
        path.write_text(text)
        client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(uri)))
