"""Neither `$f` nor an id can name a file outside its folder."""

import os

import pytest

from tests.project import SCHEMA


def including(name):
    return f"tasks: [{{id: t, run: {{v: {{$f: '{name}'}}}}}}]"


@pytest.mark.parametrize("name", ["../outside", "{root}/outside", "link", "up/outside", "../dags-too/outside"])
def test_a_file_outside_the_dags_folder_is_not_read(files, read, name):
    files.write("outside", "private")
    files.write("dags-too/outside", "private")
    (files.root / "dags").mkdir()
    (files.root / "dags/link").symlink_to("../outside")
    (files.root / "dags/up").symlink_to("..")

    file = read(including(name.format(root=files.root)))

    assert ["outside the Dag file's folder" in d.message for d in file.diagnostics] == [True]
    assert "private" not in repr(file.dags).replace(str(files.root), "")


@pytest.mark.parametrize("name", ["sub/../inside", "link"])
def test_a_roundabout_way_to_a_file_within_the_folder_is_allowed(files, read, name):
    files.write("dags/inside", "text")
    files.write("dags/sub/other", "")
    (files.root / "dags/link").symlink_to("inside")

    assert read(including(name)).dags[0].tasks["t"].arguments["v"].source.value == "text"


@pytest.mark.parametrize("name", ["pipe", ".", "loop", "binary", "x" * 300])
def test_what_is_not_a_text_file_is_refused_without_waiting(files, read, name):
    files.write("dags/binary", b"\xff")
    os.mkfifo(files.root / "dags/pipe")
    (files.root / "dags/loop").symlink_to("loop")

    assert [d.code.slug for d in read(including(name)).diagnostics] == ["unreadable-file"]


@pytest.mark.parametrize("name", ["../x", "/x", "a b", '"a\\n"', "x" * 251])
def test_an_id_has_no_slash_or_space_and_a_bounded_length(read, name):
    assert ["1 to 250 letters" in d.message for d in read(f"tasks: [{{id: {name}}}]").diagnostics] == [True]


def test_ids_that_are_no_file_names_get_logs_of_their_own_inside_the_history(project):
    ids = ["..", ".", "...", "a", "A", "é" * 250]
    tasks = "".join(f"- {{id: '{name}', run: {{}}}}\n" for name in ids)
    project.write("dags/d.yaml", f"{SCHEMA}dag_id: ..\ntasks:\n{tasks}")
    project.handlers(f"""
        def speak():
            print("I am", ascii(get_current_context()["ti"].task_id))
        for name in {ids!r}:
            task_handler(dag_id="..", task_id=name)(speak)
    """)

    assert project.json("run", "..").states == dict.fromkeys(ids, "success")

    logs = list(project.root.rglob("*.log"))
    assert {log.parent for log in logs} == {project.home / "runs/1"}
    assert sorted(log.read_text() for log in logs) == sorted(f"I am {name!a}\n" for name in ids)
