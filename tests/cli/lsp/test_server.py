"""`coordinator lsp`, driven by a real client. In the texts, `|` marks the cursor."""

import asyncio
import contextlib
from textwrap import dedent

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities, make_test_lsp_client

from tests.project import REPOSITORY, SCHEMA
from tests.toolchains import require

pytestmark = pytest.mark.asyncio

HANDLERS = """
    from dataclasses import dataclass
    from typing import Literal

    @dataclass
    class Window:
        days: int
        unit: Literal["day", "week"] = "day"

    @handler
    def read() -> list[int]: ...

    @task_handler(name="load")
    def load_rows(
        rows: list[int],
        region: Literal["eu", "NO"] = "eu",
        window: Window | None = None,
    ) -> int:
        \"""Loads <b>rows</b> into the [warehouse](x).\"""
"""
DAG = f"""{SCHEMA}dag_id: d
tasks:
  - {{id: read, run: {{}}}}
  - id: load
    run:
      rows: {{$x: read}}
"""
PYTHON_DAG = """
    from airflow.sdk import DAG, task

    @task.stub
    def load(rows, region="eu"): ...

    with DAG("p"):
        load.override(task_id="first")(rows=[1], region="eu")
"""


class Editor:
    def __init__(self, client, root):
        self.client = client
        self.root = root
        self.texts = {}

    def uri(self, name):
        return (self.root / name).as_uri()

    def show(self, name, text=None):
        """Open a file, or type into it without saving."""
        text = (self.root / name).read_text() if text is None else text
        if name in self.texts:
            change = types.TextDocumentContentChangeWholeDocument(text)
            identity = types.VersionedTextDocumentIdentifier(version=2, uri=self.uri(name))
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(identity, [change]))
        else:
            item = types.TextDocumentItem(self.uri(name), name.rpartition(".")[2], 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text

    def save(self, name, text):
        self.show(name, text)
        (self.root / name).write_text(text)
        self.client.text_document_did_save(
            types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(self.uri(name)))
        )

    async def diagnostics(self, name, *codes):
        """Waits until the file has exactly these."""
        async with asyncio.timeout(120):
            while (found := self.client.diagnostics.get(self.uri(name))) is None or [d.code for d in found] != [*codes]:
                await asyncio.sleep(0.02)
        return found

    def at(self, name, marked):
        """`marked` is a whole text, or a piece of the one that the file has."""
        whole = self.texts.get(name) or (self.root / name).read_text()
        piece = marked.replace("|", "")
        text = marked if marked.startswith("$schema") else whole.replace(piece, marked, 1)
        self.show(name, text.replace("|", "", 1) if marked.startswith("$schema") else whole)
        *lines, last = text[: text.index(marked) + marked.index("|")].split("\n")
        position = types.Position(len(lines), len(last.encode("utf-16-le")) // 2)
        return {"text_document": types.TextDocumentIdentifier(self.uri(name)), "position": position}

    async def definition(self, name, marked):
        found = await self.client.text_document_definition_async(types.DefinitionParams(**self.at(name, marked)))
        return [self.quote(place) for place in found or ()]

    async def references(self, name, marked):
        params = types.ReferenceParams(context=types.ReferenceContext(False), **self.at(name, marked))
        return [self.quote(place)[:2] for place in await self.client.text_document_references_async(params) or ()]

    async def completions(self, name, marked):
        found = await self.client.text_document_completion_async(types.CompletionParams(**self.at(name, marked)))
        return [item.text_edit.new_text for item in sorted(found.items, key=lambda item: item.sort_text)]

    def quote(self, place):
        """The file, the line and the text of a location."""
        name = place.uri.removeprefix(self.root.as_uri() + "/")
        line = (self.texts.get(name) or (self.root / name).read_text()).split("\n")[place.range.start.line]
        text = line.encode("utf-16-le")[2 * place.range.start.character : 2 * place.range.end.character]
        return name, place.range.start.line + 1, text.decode("utf-16-le")


@contextlib.asynccontextmanager
async def editing(project, *options, root=None):
    root, client = root or project.root, make_test_lsp_client()
    client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: None)
    await client.start_io(*project.command, "lsp", *options, env=project.env)
    try:
        await client.initialize_session(
            types.InitializeParams(client_capabilities("visual-studio-code"), root_uri=root.as_uri())
        )
        yield Editor(client, root)
    finally:
        await client.shutdown_session()
        await client.stop()
    assert client._server.returncode == 0


@pytest.fixture
def sales(project):
    project.handlers(HANDLERS)
    project.write("dags/d.yaml", DAG)
    return project


async def test_unsaved_yaml_is_checked_and_fixed_at_the_right_place_after_text_that_is_not_ascii(sales):
    typed = DAG + "  - {id: again, doc: 🚲é, run: {rows: [], regoin: eu}, params: {task_handler: load}}\n"
    async with editing(sales) as editor:
        editor.show("dags/d.yaml", typed)
        [found] = await editor.diagnostics("dags/d.yaml", "unknown-argument")
        identity = types.TextDocumentIdentifier(editor.uri("dags/d.yaml"))
        [action] = await editor.client.text_document_code_action_async(
            types.CodeActionParams(identity, found.range, types.CodeActionContext([found]))
        )

        [edit] = action.edit.changes[identity.uri]
        assert editor.quote(types.Location(identity.uri, found.range)) == ("dags/d.yaml", 8, "regoin")
        assert (edit.range, edit.new_text) == (found.range, "region")
        assert editor.quote(found.related_information[0].location)[:2] == ("dags/handlers.py", 14)
        assert await editor.definition("dags/d.yaml", "run: {ro|ws") == [("dags/handlers.py", 16, "rows")]
        editor.show("dags/d.yaml", typed.replace("regoin", "region"))
        await editor.diagnostics("dags/d.yaml")
    assert (sales.root / "dags/d.yaml").read_text() == DAG


async def test_python_is_run_only_when_saved_and_nothing_that_is_broken_ends_the_server(sales):
    sales.write("dags/go/handler-host.yaml", "build: [no-such-toolchain]\ncommand: [never]")
    source = (sales.root / "dags/handlers.py").read_text()
    async with editing(sales) as editor:
        await editor.diagnostics("dags/go/handler-host.yaml", "build-failed")
        editor.show("dags/handlers.py")
        editor.show("dags/handlers.py", source + "open('ran', 'w')")
        editor.show("dags/d.yaml", DAG + "\t[{")
        await editor.diagnostics("dags/d.yaml", "invalid-yaml")
        assert not (sales.root / "ran").exists()

        editor.show("dags/d.yaml", DAG)
        editor.save("dags/handlers.py", source + "import os; os.abort()")
        await editor.diagnostics("dags/handlers.py", "import-failed")
        editor.save("airflow.cfg", "no section")
        await editor.diagnostics("airflow.cfg", "invalid-config")
        editor.save("airflow.cfg", "")
        editor.save("dags/handlers.py", source.replace("-> list[int]", "-> list[str]"))
        await editor.diagnostics("dags/d.yaml", "type-mismatch")
        await editor.diagnostics("dags/handlers.py")


TEMPLATED = """
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG

    with DAG("t", params={"shop": "eu"}):
        BashOperator(task_id="first", bash_command="get {{ params.shop }} {{ var.value.site }}")
        BashOperator(task_id="second", bash_command="put {{ params.shop }}")
        BashOperator(task_id="script", bash_command="load.sh")
"""


async def test_definitions_references_and_hover(sales):
    sales.write("dags/p.py", PYTHON_DAG)
    sales.write("dags/t.py", TEMPLATED)
    sales.write("dags/load.sh", "load {{ ds }}")
    handler = [("dags/handlers.py", 14, '@task_handler(name="load")')]
    async with editing(sales) as editor:
        assert await editor.definition("dags/d.yaml", "id: lo|ad") == handler
        assert await editor.definition("dags/d.yaml", "$x: re|ad") == [("dags/d.yaml", 4, "read")]
        assert await editor.definition("dags/d.yaml", "$|x: read") == [("dags/d.yaml", 4, "read")]
        assert await editor.definition("dags/d.yaml", "dag|_id") == []
        assert await editor.definition("dags/p.py", "def lo|ad") == handler
        assert await editor.definition("dags/p.py", "lo|ad.override") == handler
        assert await editor.definition("dags/p.py", "[1], reg|ion") == [("dags/handlers.py", 17, "region")]
        stubs = [("dags/d.yaml", 5), ("dags/p.py", 7)]
        assert sorted(await editor.references("dags/handlers.py", "def load_|rows")) == stubs
        assert await editor.references("dags/handlers.py", "@hand|ler") == [("dags/d.yaml", 4)]

        hover = await editor.client.text_document_hover_async(types.HoverParams(**editor.at("dags/d.yaml", "lo|ad")))
        assert "load_rows(rows: list[int], region: " in hover.contents.value
        assert r"Loads \<b\>rows\</b\> into the \[warehouse\](x)." in hover.contents.value

        for name, marked, rendered in (
            ("dags/t.py", "get {{ par|ams", "get eu \u2039var.value.site\u203a"),
            ("dags/t.py", "put {{ par|ams", "put eu"),
            ("dags/load.sh", "{{ d|s", "load 2026-07-15"),
        ):
            hover = await editor.client.text_document_hover_async(types.HoverParams(**editor.at(name, marked)))
            assert hover.contents.value.endswith(f":\n\n```bash\n{rendered}\n```")

        source = dedent(PYTHON_DAG).lstrip()
        for typed, wanted in {
            "load(rows=f(x, y=1), |": ["region=", "window="],
            'load.partial(region="eu").expand(ro|': ["rows=", "region=", "window="],
            'load(\n        rows=[],\n        region="|': ["eu", "NO"],
            "print(|": [],
        }.items():
            editor.show("dags/p.py", f"{source}    {typed.replace('|', '')}")
            assert await editor.completions("dags/p.py", typed) == wanted, typed


async def test_completion_in_half_typed_yaml(sales):
    again = "  - {id: again, params: {task_handler: load}, run: {"
    async with editing(sales) as editor:
        for typed, wanted in {
            "      |": ["region: ", "window: "],
            "      reg|\n  - id: later": ["region: ", "window: "],
            "      region: |": ["eu", '"NO"'],
            '      region: "|': ["eu", "NO"],
            "      window: {days: 1, |": ["unit: ", "$x: "],
            "      window:\n        unit: w|": ["day", "week"],
            "      window: {$x: |\n  - id: later": ["read", "later"],
            "    needs: [|": ["read"],
            "    needs:\n      - r|": ["read"],
            "    trigger_rule: one_|": None,
            again + "|": ["rows: ", "region: ", "window: "],
            "  - {id: broken, run: [\n" + again + "rows: [], region: |}}": ["eu", '"NO"'],
            "  - run: {ro|}\n    id: x\n    extends: [t]\ntemplates: {t: {params: {task_handler: load}}}": [
                "rows: ",
                "region: ",
                "window: ",
            ],
            "  - id: x\n    params: {task_handler: |": ["load"],
            "      # a comment |": [],
        }.items():
            found = await editor.completions("dags/d.yaml", DAG + typed)
            assert "one_failed" in found if wanted is None else found == wanted, typed

        keys = await editor.completions("dags/d.yaml", DAG + "    retr|")
        assert "retries: " in keys and "id: " not in keys
        assert "catchup: " in await editor.completions("dags/d.yaml", DAG + "cat|")
        assert await editor.completions("dags/d.yaml", f"{SCHEMA}dag_id: d\ntasks:\n  - id: |") == ["read", "load"]


async def test_definitions_and_references_reach_all_four_languages(project):
    require("typescript", "go", "java")
    dag = "polyglot.yaml"
    async with editing(project, "--bundle", ".", root=REPOSITORY / "bundles/polyglot") as editor:
        for stub, argument, file in (
            ("id: summ|arise", "min_|seconds", "go/main.go"),
            ("id: ra|nk", "to|p", "typescript/handlers.ts"),
            ("id: rep|ort", "tit|le", "java/src/main/java/polyglot/Report.java"),
        ):
            [(found, _, heading)] = await editor.definition(dag, stub)
            [(parameter_file, _, word)] = await editor.definition(dag, f"  {argument}:")
            assert (found, parameter_file, word) == (file, file, argument.replace("|", ""))
            [(back, stub_line)] = await editor.references(file, f"{heading[:1]}|{heading[1:]}")
            assert (back, stub.replace("|", "") in editor.texts[dag].split("\n")[stub_line - 1]) == (dag, True)
