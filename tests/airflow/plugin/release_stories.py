"""What several nodes of one deployment make of pushes. `test_releases.py` runs this file, for one import of Airflow.

The Variables, git, the builds, the hosts and the parses are real. A node is a folder for its copies of the bundles.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import structlog
from airflow.callbacks.callback_requests import DagCallbackRequest
from airflow.dag_processing.bundles import manager
from airflow.dag_processing.dagbag import BundleDagBag
from airflow.dag_processing.processor import DagFileParseRequest, _parse_file
from airflow.sdk.exceptions import AirflowException

from coordinator.airflow.compat import core, variables
from coordinator.airflow.plugin.releases import command, promotion
from coordinator.airflow.plugin.releases.commits import Commits, FetchError
from coordinator.airflow.plugin.releases.new_run import choose_commit
from coordinator.airflow.plugin.releases.store import ReleaseStore, StoreError
from coordinator.airflow.plugin.run_version import handler_folder
from coordinator.airflow.plugin.settings import Deployment, Folder, client
from coordinator.hosts.builds.folder import build_outputs
from coordinator.model.contract import HandlerId
from coordinator.model.limits import Limits
from coordinator.model.releases import ReleaseRequest
from coordinator.readers.host_manifest import read_manifest
from tests.project import eventually
from tests.repositories import Repository

HANDLER = "from handler_sdk import task_handler\n@task_handler\ndef {}: ...\n"
MANIFEST = "build: touch $WORK/built; test -e hang && touch $WORK/hanging && sleep 600; ! test -e $WORK/no-tools"


class Story:
    def __init__(self, name):
        self.root = Path(name).absolute()
        self.root.mkdir()
        self.name = name
        self.remote = Repository(self.root / "remote")
        self.store = ReleaseStore(name)
        self._numbers = itertools.count()
        self.configure(self.remote.entry(name, refresh_interval=1))
        os.environ["WORK"] = str(self.root)
        self.first = self.push(load="region: str")
        self.write_dags(sales="load(region='eu')")
        self.on("worker")

    def configure(self, *entries):
        route = {"classpath": "coordinator.airflow.PythonCoordinator"}
        routes = {e["name"]: route | {"kwargs": {"task_handler_bundle_name": e["name"]}} for e in entries}
        os.environ["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps(entries)
        os.environ["AIRFLOW__SDK__COORDINATORS"] = json.dumps(routes)
        os.environ["AIRFLOW__SDK__QUEUE_TO_COORDINATOR"] = json.dumps({name: name for name in routes})
        # From 3.4, Airflow reads the list of bundles only once.
        if hasattr(manager, "_load_bundle_config_snapshot"):
            manager._load_bundle_config_snapshot.cache_clear()

    def on(self, node):
        os.environ["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH"] = str(self.root / node)
        return self

    def push(self, files=(), **handlers):
        sources = {f"{name}.py": HANDLER.format(f"{name}({parameters})") for name, parameters in handlers.items()}
        return self.remote.commit({"number.txt": str(next(self._numbers)), **sources, **dict(files)})

    def outage(self):
        self.remote.path.rename(self.root / "away")

    def write_dags(self, **calls):
        """All in one file, with a Dag that has no stub."""
        lines = ["from airflow.sdk import DAG, task", "with DAG('plain'): task(lambda: 1, task_id='one')()"]
        for name in ("load", "total"):
            lines += [f"@task.stub(queue={self.name!r})", f"def {name}(region=None, area=None, rows=None): ..."]
        (self.root / "dags").mkdir(exist_ok=True)
        (self.root / "dags/dags.py").write_text(
            "\n".join([*lines, *(f"with DAG({i!r}): {c}" for i, c in calls.items())])
        )

    def parse(self):
        """What the UI shows for each Dag, or else the import error."""
        folder = self.root / "dags"
        bag = BundleDagBag(dag_folder=folder, bundle_path=folder, bundle_name="dags")
        shown = {dag_id: dag.doc_md or "" for dag_id, dag in bag.dags.items()}
        for warning in bag.dag_warnings:
            shown[warning.dag_id] += warning.message
        return "".join(bag.import_errors.values()) or shown

    def commits(self):
        return Commits(self.name, Deployment(), print)

    def dag(self, dag_id):
        file, namespace = self.root / "dags/dags.py", {}
        source = file.read_text().replace(f"with DAG({dag_id!r}):", f"with DAG({dag_id!r}) as wanted:")
        exec(compile(source, file, "exec"), namespace)
        return namespace["wanted"]

    def run(self, dag_id="sales", *, was_cleared=False, dag_version=None):
        """What a new run's first stub chooses, once it has that on its disk."""
        dag, own, wanted = self.dag(dag_id), Folder("dags", self.root / "dags", dag_version), [HandlerId(None, "load")]
        choice = choose_commit(dag, own, wanted, self.commits(), Deployment(), was_cleared=was_cleared)
        assert self.commits().folder(choice.version).path.is_dir()
        return choice

    def command(self, **options):
        report = command.answer(ReleaseRequest(self.name, **options))
        return report.error or report.bundles[0]

    def has_built(self):
        """Since this was last asked."""
        built = (self.root / "built").exists()
        (self.root / "built").unlink(missing_ok=True)
        return built


def an_outage_never_undoes_a_hotfix(story):
    assert story.on("stale").run() == (story.first, None)
    hotfix = story.push()
    assert story.on("fresh").run() == (hotfix, None)
    story.outage()
    version, warning = story.on("fresh").run()
    assert version == hotfix
    assert f"cannot be fetched, so its release, {hotfix[:12]}, is used" in warning
    for node in ("stale", "new"):
        with pytest.raises(FetchError):
            story.on(node).run()
    assert story.command().held_back.cause == "unfetched"
    assert (story.root / "stale" / story.name / "bare").is_dir(), "an outage must not cost the node its copy"
    assert not (story.root / "fresh" / story.name / "tracking_repo").exists(), "that checkout is the Dag processor's"


def only_a_commit_that_builds_and_loads_is_released(story):
    story.push({"load.py": HANDLER.format("load(region)") + "1 / 0"})
    with pytest.raises(AirflowException, match="has no release yet"):
        story.run()
    assert story.store.releases() is None
    good = story.push({"handler-host.yaml": MANIFEST}, load="region", spare="")
    assert story.run().version == good

    broken = story.push({"spare.py": HANDLER.format("spare()") + "syntax error"})
    version, warning = story.on("new").run()
    assert version == good
    assert warning.startswith(f"commit {broken[:12]} of the bundle `{story.name}` cannot be built or loaded")
    assert "error[import-failed]" in warning
    shown = story.command()
    assert (shown.release, shown.newest, shown.commits_behind, shown.held_back.cause) == (good, broken, 1, "broken")
    assert story.command(pin=broken[:8]).code == "build-failed"

    # A handler may be removed, and a file that held none may fail.
    removal = story.push({"spare.py": ""})
    assert story.run().version == removal
    harmless = story.push({"other.py": HANDLER.format("other()") + "1 / 0"})
    assert story.run() == (harmless, None)


def a_broken_commit_is_left_alone_by_other_nodes_until_a_clear(story):
    good = story.push({"handler-host.yaml": MANIFEST})
    story.parse()
    unpublished = story.push()
    (story.root / "no-tools").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(promotion, "retry_pause", lambda _: 3600)
        assert (story.run().version, story.has_built()) == (good, True)
        (story.root / "no-tools").unlink()
        assert (story.on("other").run().version, story.has_built()) == (good, False)
        assert "cannot be built or loaded" in story.parse()["sales"]
        assert story.run(was_cleared=True) == (unpublished, None)
    assert story.parse()["sales"] == ""


def a_push_disables_no_dag_and_a_mistake_in_a_dag_is_an_import_error(story):
    story.push(total="rows: int")
    story.write_dags(sales="load(region='eu')", sums="total(rows=1)")
    assert story.parse() == {"plain": "", "sales": "", "sums": ""}
    last_that_fits = story.push()
    story.run("sums")
    renamed = story.push(load="area: str")
    # No parse has seen either push.
    version, warning = story.run()
    assert version == last_that_fits
    said = f"does not fit release {renamed[:12]} of the bundle `{story.name}`, so it stays on {last_that_fits[:12]}"
    assert said in warning
    assert "`load` has no parameter `region`" in warning
    shown = story.parse()
    assert (said in shown["sales"], shown["sums"], shown["plain"]) == (True, "", "")
    assert (story.run().version, story.run("sums")) == (last_that_fits, (renamed, None))
    assert [(dag.dag_id, dag.commit) for dag in story.command().dags_behind] == [("sales", last_that_fits)]

    removed = story.push({"total.py": ""})
    assert f"stays on {renamed[:12]}" in story.parse()["sums"]
    story.write_dags(sales="load(rows=1)")
    assert "has no parameter `rows`" in story.parse()
    story.write_dags(sales="load(area='eu')")
    assert (story.parse()["sales"], story.run()) == ("", (removed, None))
    # What fits only an earlier release is now a mistake too, but a run on that version of the Dag can still end.
    story.write_dags(sales="load(region='eu')")
    assert "has no parameter `region`" in story.parse()
    assert story.run(dag_version="older").version == last_that_fits


def a_callback_runs_from_a_version_of_the_dag_that_no_longer_fits(story):
    story.write_dags(sales="load(area='eu')")
    file, called = story.root / "dags/dags.py", story.root / "called"
    callback = f"on_failure_callback=lambda _: open({str(called)!r}, 'w').close()"
    file.write_text(file.read_text().replace("DAG('sales'", f"DAG('sales', {callback}"))
    assert "has no parameter `area`" in story.parse()
    place = {"bundle_name": "dags", "bundle_version": None, "filepath": file.name}
    requests = [DagCallbackRequest(dag_id="sales", run_id="old", is_failure_callback=True, **place)]
    parse = DagFileParseRequest(file=str(file), bundle_path=file.parent, bundle_name="dags", callback_requests=requests)
    _parse_file(parse, structlog.get_logger())
    assert called.exists()


def a_push_that_breaks_an_edge_between_two_bundles_disables_no_dag(story):
    other = Repository(story.root / "other")
    other.commit({"total.py": HANDLER.format("total(rows: int)")})
    story.configure(story.remote.entry(story.name), other.entry("consumers"))
    fitting = story.push({"load.py": HANDLER.format("load() -> int")})
    story.write_dags(sales="total.override(queue='consumers')(rows=load())")
    assert story.parse()["sales"] == ""
    story.push({"load.py": HANDLER.format("load() -> list[str]")})
    assert f"stays on {fitting[:12]}" in story.parse()["sales"]
    assert story.run().version == fitting


def a_parse_that_reads_contracts_releases_nothing_and_accepts_a_dag_pushed_with_its_handlers(story):
    def push_with_contract(parameters):
        story.push({"handler-host.yaml": MANIFEST, ".gitignore": ".*\n!.gitignore\n__pycache__"}, load=parameters)
        subprocess.run(["coordinator", "contract", "--bundle", story.remote.path], check=True)
        story.remote.git("add", "--all")
        story.remote.git("commit", "--message=Save the contract")
        story.has_built()
        return story.remote.git("rev-parse", "HEAD")

    story.run()
    newest = push_with_contract("area: str")
    story.write_dags(sales="load(area='eu')")
    assert f"needs commit {newest[:12]}" in story.on("processor").parse()["sales"]
    assert (story.store.releases().commit, story.has_built()) == (story.first, False)
    assert story.command().held_back.cause == "waiting"
    (story.root / "no-tools").touch()
    with pytest.raises(AirflowException, match="does not fit the release"):
        story.on("bare").run()
    (story.root / "no-tools").unlink()
    assert story.on("worker").run() == (newest, None)
    assert story.on("processor").parse()["sales"] == ""


def a_pin_rolls_back_even_in_an_outage_and_an_unpin_does_not_undo_that(story):
    story.parse()
    bad = story.push()
    story.parse()
    story.outage()
    assert story.command(pin=story.first[:7]).is_pinned
    version, warning = story.run()
    assert (version, "is pinned" in warning) == (story.first, True)
    assert story.command(unpin=True).release == story.first
    assert story.run().version == story.first
    (story.root / "away").rename(story.remote.path)

    story.remote.git("tag", "never-released", tagged := story.push())
    fixed = story.push()
    assert story.command(pin="nonsense").code == "usage"
    assert story.command(pin="never-released").release == tagged
    assert (story.run(was_cleared=True).version, story.command().held_back.cause) == (tagged, "pinned")
    story.command(unpin=True)
    assert story.run() == (fixed, None)
    assert bad not in story.command().earlier


def a_slow_build_never_replaces_a_later_release_or_a_pin(story):
    story.run()
    load = Commits.load

    def meanwhile(event):
        def slow_load(self, *arguments, **options):
            Commits.load = load
            loaded = load(self, *arguments, **options)
            event()
            return loaded

        Commits.load = slow_load

    def release_a_hotfix_and_lose_git():
        story.push()
        story.run()
        story.outage()

    story.push()
    meanwhile(release_a_hotfix_and_lose_git)
    version = story.run().version
    (story.root / "away").rename(story.remote.path)
    assert version == story.store.releases().commit == story.remote.git("rev-parse", "HEAD")
    story.push()
    meanwhile(lambda: story.command(pin=story.first))
    assert story.run().version == story.first


def a_revert_cancels_a_build_that_hangs(story):
    story.push({"handler-host.yaml": MANIFEST})
    story.parse()
    story.push({"hang": ""})

    def revert():
        eventually((story.root / "hanging").exists)
        eventually(lambda: story.store.hold(story.remote.git("rev-parse", "HEAD")))
        story.remote.git("revert", "--no-edit", "HEAD")

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as threads:
        patch.setattr(promotion, "_PATIENCE_SECONDS", 0)
        reverted = threads.submit(revert)
        assert story.run() == (story.remote.git("rev-parse", "HEAD"), None)
        reverted.result()


def left_by_first_version(story, node, commit):
    """The files of a node on which version 0.1 found a commit good. Returns the one that says so."""
    story.on(node).commits().folder(commit)
    shutil.rmtree(story.root / node / story.name / "coordinator_fetched")
    record = {"format": 1, "good": commit, "handlers": [{"dag_id": None, "name": "load"}], "faults": []}
    record |= {"looked_at": time.time(), "broken": None, "reason": None, "tried_at": 0.0}
    (file := story.root / node / story.name / "coordinator_built.json").write_text(json.dumps(record))
    return file


def a_run_that_the_first_version_began_keeps_its_commit_and_a_clear_picks_up_a_fix(story):
    def second_stub(clears):
        instance = mock.Mock(task=story.dag("sales").task_dict["total"], dag_id="sales", run_id="run")
        instance.get_template_context.return_value = {"dag_run": SimpleNamespace(clear_number=clears)}
        instance.get_task_states.return_value = {"run": {"load": "success", "total": "running"}}
        with (
            mock.patch.object(core.XCom, "get_all", lambda task_id, key, **_: xcoms.get((task_id, key))),
            handler_folder(instance, [HandlerId(None, "total")], Deployment(), mock.Mock()) as folder,
        ):
            return folder

    story.write_dags(sales="load(region='eu') >> total(rows=1)")
    began = story.push({"handler-host.yaml": "build: cp number.txt made"}, total="rows")
    checkout = left_by_first_version(story, "worker", began).parent / "versions" / began
    (checkout / "made").write_text("1")
    (checkout / ".handler-host.stamp").write_text(
        '{"files": {"made": [1, 1], "number.txt": [1, 1]}, "outputs": ["made"]}'
    )
    xcoms = {("load", "handler_bundle_proposal"): [began], ("load", "handler_bundle_version"): [began]}
    fix = story.push()
    story.outage()
    assert second_stub(clears=0) == (story.name, checkout, began)
    assert story.commits().load(began, starts_all=True).errors == ""
    assert build_outputs(read_manifest(checkout / "handler-host.yaml", Limits())) == {"made"}
    (story.root / "away").rename(story.remote.path)
    assert [second_stub(clears).version for clears in (0, 1)] == [began, fix]
    xcoms["load", "handler_bundle_version_after_clear_2"] = [began]
    assert second_stub(clears=2).version == began


def a_pin_at_an_upgrade_keeps_a_stale_node_from_choosing_the_release(story):
    left_by_first_version(story, "stale", story.first)
    hotfix = story.push()
    story.push({"load.py": HANDLER.format("load(region)") + "syntax error"})
    assert story.on("scheduler").command(pin=hotfix).release == story.command(unpin=True).release == hotfix
    assert story.on("stale").run().version == hotfix


def an_upgrade_starts_from_the_latest_good_commit_that_any_node_had(story):
    stale = left_by_first_version(story, "stale", story.first)
    left_by_first_version(story, "fresh", hotfix := story.push())
    story.push({"load.py": HANDLER.format("load(region)") + "syntax error"})
    assert [story.on(node).run().version for node in ("stale", "fresh", "stale")] == [story.first, hotfix, hotfix]
    mended = story.push(load="region")
    assert [story.run().version, story.run().version, stale.exists()] == [mended, mended, False]


def a_variable_that_cannot_be_read_is_never_taken_for_no_release(story):
    story.run()
    story.push()
    key = f"coordinator__{story.name}__"
    for name, text, problem in [("pin", story.first, "is damaged"), ("release", '{"format": 2}', "has format 2")]:
        variables.write(key + name, text, "")
        with pytest.raises(StoreError, match=problem):
            story.run()
        assert variables.read(key + name) == text
        assert story.parse().keys() == {"plain", "sales"}
        variables.delete(key + name)
    variables.write(key + "release", '{"format": 1, "current": {"commit": "../../elsewhere", "loaded_at": 0}}', "")
    assert story.run().version == story.remote.git("rev-parse", "HEAD")


def the_first_format_of_the_variables_is_read(story):
    key, commit = f"coordinator__{story.name}__", story.first
    release = {"commit": commit, "loaded_at": 1.5, "faults": [], "handlers": [{"dag_id": None, "name": "load"}]}
    newest = story.push(load="area")
    stored = {
        "release": {"current": release | {"commit": newest}, "earlier": [release], "is_provisional": False},
        "dag__sales": {"dag_id": "sales", "commit": commit, "release": newest, "source_digest": "", "misfit": "why"},
        "hold": {"commit": "a", "state": "broken", "noted_at": 1, "build_seconds": 2, "by_parse": False, "errors": "e"},
    }
    for name, value in stored.items():
        variables.write(key + name, json.dumps({"format": 1} | value), "")
    shown = story.command()
    assert (shown.release, shown.earlier, shown.dags_behind[0].details) == (newest, [commit], "why")
    assert story.store.hold("a").errors == "e"


STORIES = [value for name, value in globals().items() if name.startswith(("a_", "an_", "only_", "the_"))]

if __name__ == "__main__":
    failures = {}
    for number, tell in enumerate(STORIES):
        if sys.argv[1:] and not any(word in tell.__name__ for word in sys.argv[1:]):
            continue
        try:
            tell(Story(f"handlers{number}"))
            failures[tell.__name__] = None
        except BaseException:
            failures[tell.__name__] = traceback.format_exc()
        client.close()
    Path("failures.json").write_text(json.dumps(failures))
