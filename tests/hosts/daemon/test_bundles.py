"""How a server keeps a bundle's hosts in step with its files, its contracts and its commits."""

import msgspec
import pytest

from coordinator.hosts import bundle_hosts
from coordinator.hosts.daemon import bundle as bundle_module
from coordinator.hosts.daemon import changes
from coordinator.hosts.daemon.client import Client, Discarded, tell
from coordinator.hosts.daemon.framing import Released
from coordinator.model.contract import HandlerId
from tests.project import eventually


def test_the_hosts_of_an_old_commit_stop_long_before_those_of_the_one_that_new_runs_use(node, project):
    node.serve("--idle", "20")
    old, new = (msgspec.structs.replace(node.place, version=version) for version in ("old", "new"))
    node.client.describe(node.socket, new, print)
    tell(node.socket, Released(new.name, "new"))
    node.client.describe(node.socket, old, print)
    eventually(lambda: "stopped the idle hosts of `dags-folder` at commit old" in node.log())
    assert "stopped the idle hosts of `dags-folder` at commit new" not in node.log()


def test_discarding_a_commit_ends_its_build_and_tells_whoever_waits_but_spares_the_release(node, project, threads):
    node.serve()
    project.write("next/handler-host.yaml", "command: ./host\nbuild: echo $$ > ../builder; exec sleep 600")
    hanging = msgspec.structs.replace(node.place, path=str(project.root / "next"), version="next")
    waiting = threads.submit(Client().describe, node.socket, hanging, print, starts_all=True)
    builder = int(eventually(lambda: (project.root / "builder").exists() and (project.root / "builder").read_text()))
    node.client.discard(node.socket, hanging)
    with pytest.raises(Discarded):
        waiting.result()
    eventually(lambda: builder not in project.processes())

    release = msgspec.structs.replace(node.place, version="good")
    tell(node.socket, Released(release.name, "good"))
    node.client.describe(node.socket, release, print)
    imports = node.importers()
    node.client.discard(node.socket, release)
    node.client.describe(node.socket, release, print)
    assert node.importers() == imports


def test_a_task_does_not_wait_for_the_build_of_another_host(node, project, threads):
    project.write(
        "dags/slow/handler-host.yaml", "build: touch ../../building; while test -e ../../hold; do sleep 0.1; done"
    )
    project.handlers("@handler\ndef other(): ...", "dags/slow/other.py")
    node.serve()
    hold = project.write("hold", "")
    (project.root / "building").unlink()
    project.write("dags/slow/source.txt", "edited")
    eventually((project.root / "building").exists)
    try:
        assert threads.submit(node.result, "version").result(60) == "one"
    finally:
        hold.unlink()


def test_without_serve_a_later_task_starts_only_its_own_host_and_an_edit_ends_that(node, project):
    neighbour = "import pathlib\npathlib.Path(__file__).parents[1].joinpath('neighbour').touch()\n"
    project.handlers(neighbour + "@handler\ndef other(): ...", "dags/neighbour.py")
    assert node.result("version") == "one"
    node.client.close()
    (project.root / "neighbour").unlink()
    assert node.result("version") == "one"
    node.client.close()
    assert not (project.root / "neighbour").exists()
    project.handlers("@handler\ndef version(): ...", "dags/neighbour.py")
    with node.client.borrow(node.socket, node.place, [HandlerId("d", "version")], print) as host:
        assert [diagnostic.code for diagnostic in host.contract.diagnostics] == ["duplicate-handler"]


def test_a_task_reads_no_folder_of_a_bundle_that_has_not_changed(node, monkeypatch):
    def borrow():
        with bundle.borrow([HandlerId("d", "version")]) as (_, host):
            return host

    announced = []
    bundle = bundle_module.ServedBundle(node.place, announced.append, node.socket.parent, is_shared=True)
    try:
        first = borrow()
        # Each thread that waited for the host to start asks for one more look at the files.
        eventually(lambda: announced)
        borrow()
        monkeypatch.setattr(bundle_module, "BundlePlan", None)
        monkeypatch.setattr(bundle_hosts, "snapshot", None)
        assert [borrow() for _ in range(20)] == [first] * 20
    finally:
        monkeypatch.undo()
        bundle.close()


def test_a_watch_notices_an_edit_at_once_a_moved_link_and_an_edit_that_sends_no_event(project, monkeypatch):
    monkeypatch.setattr(changes, "_LEAST_SECONDS_BETWEEN_COMPARISONS", 0)
    for name in ("one/file", "two/file", "unwatched/file"):
        project.write(name, "")
    (link := project.root / "current").symlink_to("one")
    watch = changes.ChangeWatch(link, pytest.fail, project.root)
    try:
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
        for number in range(50):
            project.write("one/file", str(number))
            assert [watch.has_changed(), watch.has_changed()] == [True, False]
        project.write("one/__pycache__/file.pyc", "")
        assert not watch.has_changed()
        link.unlink()
        link.symlink_to("two")
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
        assert watch.compare_files([project.root / "unwatched"])
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
    finally:
        watch.close()


def test_a_parse_starts_nothing_for_a_contract_and_a_task_compares_its_host_with_it(node, project):
    assert project.text("contract").status == 0
    imports = len(node.importers())
    assert len(node.client.describe(node.socket, node.place, print).contract.handlers) == 2
    assert len(node.importers()) == imports
    project.write("another_signature", "")
    assert node.result("version") == "one"
    assert "the contract gives another signature to the handler for `wait`" in node.outcome("wait").failure.message
    node.write("two")
    described = node.client.describe(node.socket, node.place, print).contract
    assert [diagnostic.code for diagnostic in described.diagnostics] == ["outdated-contract"]
    assert [handler.id.name for handler in described.handlers] == ["version", "wait"]
