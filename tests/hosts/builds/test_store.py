"""What is published, and what is made of an entry that cannot be trusted."""

import hashlib
import io
import json
import random
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from coordinator.hosts.builds import folder
from coordinator.model.diagnostics import DiagnosticError

BUILD = """
echo >> $RAN; test ! -e ../no-toolchain || exit 127
mkdir -p bin node_modules/.bin node_modules/kit
cp main.src bin/host; chmod 750 bin/host; cp main.src made; chmod 444 made
echo tool > node_modules/kit/tool; ln -sf ../kit/tool node_modules/.bin/tool; ln -sfn ../../sdk node_modules/sdk
"""
HOST = {
    "handler-host.yaml": "command: [bin/host]\nbuild: [sh, build.sh]",
    "build.sh": BUILD,
    "main.src": "one",
    ".gitignore": "bin/\n*.key",
    "../sdk/index.js": "sdk",
}


def test_a_clone_fetches_what_the_build_made_and_nothing_private(clone):
    node = clone.write(HOST).copy("node").write({"README.md": "another text", "main.src": "one"})
    clone.write({"bin/from-an-earlier-build": "", "deploy.key": "", ".env": "", ".venv/pyvenv.cfg": ""})
    assert [clone.publish().is_new, clone.publish().is_new] == [True, False]

    assert [node.build(), node.build()] == [0, 0]

    here = node.folder
    assert [(here / name).stat().st_mode & 0o777 for name in ("bin/host", "made")] == [0o750, 0o444]
    assert (here / "node_modules/.bin/tool").resolve() == here / "node_modules/kit/tool"
    assert (here / "node_modules/sdk/index.js").resolve() == here / "node_modules/sdk/index.js"
    assert (here / "bin/from-an-earlier-build").exists()
    assert not {"deploy.key", ".env", ".venv", ".coordinator"} & {path.name for path in here.iterdir()}
    assert "made" in folder.build_outputs(node.job().manifest)
    assert node.write({"main.src": "two"}).build() == 1
    assert node.write({"main.src": "one"}).build() == 0
    assert (here / "bin/host").read_text() == "one"


def test_publishers_at_once_leave_one_sound_entry(clone):
    *publishers, node = (clone.write(HOST).copy(f"copy{number}") for number in range(5))
    with ThreadPoolExecutor() as threads:
        assert len({entry.key for entry in threads.map(lambda each: each.publish(), publishers)}) == 1
    assert len([path for path in clone.store.rglob("*") if path.is_file()]) == 1
    assert node.build() == 0


def test_a_damaged_entry_is_never_used_and_publishing_mends_it(clone):
    node = clone.write(HOST).copy("node")
    entry = clone.store / "v1" / clone.publish().key
    sound, chance = entry.read_bytes(), random.Random(22)
    body = sound.index(b"\n") + 1
    damaged = [b"", b"[]\n", sound[:body], sound[:-1], sound + b"x", sound.replace(b"host-", b"host-0", 1)]
    damaged += (
        sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in chance.sample(range(body, len(sound)), 5)
    )
    (clone.root / "no-toolchain").touch()
    for data in damaged:
        entry.write_bytes(data)
        with pytest.raises(DiagnosticError, match=r"exit code 127\nthe build store's entry .* is (damaged|another's)"):
            node.build()
        assert not (node.folder / "bin").exists()

    assert clone.publish().is_new
    assert node.build() == 0


def member(name, kind=tarfile.REGTYPE, target=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, target
    return made


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([member("../../../../outside")], "not a place that a build may write"),
        ([member(".git/config")], "not a place that a build may write"),
        ([member("up", tarfile.SYMTYPE, "../../../.."), member("up/outside")], "File exists"),
        ([member("here", tarfile.SYMTYPE, "."), member("here/up", tarfile.SYMTYPE, "..")], "File exists"),
        ([member("a/b", tarfile.SYMTYPE, ".."), member("up", tarfile.SYMTYPE, "a/b/..")], "leads out of its folder"),
        ([member("hard", tarfile.LNKTYPE, "../main.src")], "neither a file"),
        ([member("main.src")], "would replace the source `main.src`"),
        ([member(f"empty{number}") for number in range(200)], "`[coordinator] max_build_bytes` (100,000)"),
    ],
)
def test_an_entry_stays_inside_its_folder_and_its_limit(clone, members, words):
    node = clone.write(HOST).copy("node")
    key, packed = clone.publish().key, io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for each in members:
            archive.addfile(each)
    header = {"version": 1, "key": key, "sha256": hashlib.sha256(packed.getvalue()).hexdigest()}
    (clone.store / "v1" / key).write_bytes(json.dumps(header).encode() + b"\n" + packed.getvalue())

    assert node.build(max_build_bytes=100_000) == 1

    assert words in node.announced[0]
    assert not list(clone.root.rglob("outside"))
    assert (node.folder / "main.src").read_text() == "one"


def test_a_build_whose_effect_is_elsewhere_still_runs_on_each_node(clone):
    node = clone.write({"handler-host.yaml": "build: echo >> $RAN"}).copy("node")
    assert (clone.publish(), node.build()) == (None, 1)


def test_what_a_node_could_not_use_is_not_published(clone):
    clone.write(HOST)
    with pytest.raises(DiagnosticError, match="max_build_bytes"):
        clone.publish(max_build_bytes=2000)
    clone.write({"handler-host.yaml": "command: [./by-hand.key]\nbuild: [sh, build.sh]", "by-hand.key": ""})
    with pytest.raises(DiagnosticError, match=r"needs `by-hand\.key`"):
        clone.publish()
    subprocess.run("git init -q && git add -f by-hand.key", shell=True, cwd=clone.folder, check=True)
    with pytest.raises(DiagnosticError, match=r"`by-hand\.key` is committed"):
        clone.publish()
    assert not clone.store.exists()
    assert clone.write({"handler-host.yaml": "build: [sh, build.sh]\nsources: by-hand.key"}).publish().is_new
