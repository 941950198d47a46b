def test_a_diagnostic_reads_like_a_compilers(project):
    project.dag("""
        tasks:
          - id: load
            run:
              limit: 5
              regoin: eu
    """)
    project.handlers('@handler\ndef load(limit: int, region: str = "us"): ...')

    result = project.text("check")

    assert result.status == 1
    assert (result.stdout + result.stderr).splitlines()[:6] == [
        "error[unknown-argument]: `load` has no parameter `regoin`",
        "  --> dags/d.yaml:7:7",
        "   |",
        " 7 |       regoin: eu",
        "   |       ^^^^^^ did you mean `region`?",
        '   = handler: load(limit: int, region: str = "us") at dags/handlers.py:3',
    ]


def test_files_that_fail_exit_crash_or_hang_are_one_diagnostic_each(project):
    project.env["AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT"] = "2"
    project.dag("tasks: [{id: fine, run: {}}]")
    project.handlers("@handler\ndef fine(): ...")
    bodies = {
        "a": "1 / 0",
        "b": "raise SystemExit(3)",
        "c": "import os; os.abort()",
        "e": "import time; time.sleep(600)",
    }
    for name, body in bodies.items():
        project.write(f"dags/{name}.py", f"{body}  # An Airflow Dag, by the look of it.")

    result = project.json("check")

    assert sorted((d["code"], d["file"]) for d in result.diagnostics) == [
        ("import-failed", f"dags/{n}.py") for n in bodies
    ]
    assert result.report["dags"] == ["d"]


def test_a_file_named_like_an_installed_module_is_found_and_does_not_replace_it(project):
    project.dag("tasks: [{id: parse, run: {}}]")
    project.handlers("import csv\n@handler\ndef parse():\n    return next(csv.reader(['a,b']))", "dags/csv.py")

    assert project.json("run", "d").values == {"parse": ["a", "b"]}


def test_a_queue_of_another_coordinator_is_left_alone_and_a_spare_handler_is_pointed_out(project):
    project.env["AIRFLOW__SDK__COORDINATORS"] = (
        '{"jvm": {"classpath": "airflow.sdk.coordinators.java.JavaCoordinator"}}'
    )
    project.env["AIRFLOW__SDK__QUEUE_TO_COORDINATOR"] = '{"java": "jvm"}'
    project.dag("tasks: [{id: theirs, queue: java, run: {x: 1}}]")
    project.handlers("@handler\ndef spare(): ...")

    result = project.json("check")

    assert (result.status, sorted(result.codes)) == (0, ["foreign-queue", "unused-handler"])


def test_handlers_lists_signatures_and_places(project):
    project.handlers("@handler\ndef load(limit: int, tags: list[str] | None = None) -> bool: ...")

    [handler] = project.json("handlers").report["handlers"]

    assert (handler["language"], handler["file"], handler["line"]) == ("python", "dags/handlers.py", 3)
    assert "load(limit: int, tags: list[str] | None = None) -> bool" in project.text("handlers").stdout
