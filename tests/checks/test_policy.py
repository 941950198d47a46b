import pytest

from coordinator.checks.policy import apply_policy
from coordinator.model.codes import Code, CodePolicy
from coordinator.model.diagnostics import Diagnostic, DiagnosticError, Location, Related
from coordinator.model.wording import did_you_mean, is_typo
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.codes import read_code_policy

UNDECLARED_PARAM = Code("undeclared-param")


def is_kept(*lines, code=UNDECLARED_PARAM):
    """Whether a diagnostic on the last line is still reported."""
    return bool(apply_policy([Diagnostic(code, "", Location("f", len(lines)))], CodePolicy(), lambda _: lines))


@pytest.mark.parametrize(
    "lines",
    [
        ["x  # coordinator: ignore"],
        ["x  # noqa  # coordinator: ignore[skipped-join, undeclared-param] it comes from conf\r"],
        ["    # coordinator: ignore[undeclared-param]", "x"],
        ["{#- coordinator: ignore[undeclared-param] -#}", "x"],
        ["select 1 -- coordinator:ignore[undeclared-param]"],
    ],
)
def test_a_comment_excuses_its_own_line_or_the_one_below(lines):
    assert not is_kept(*lines)


@pytest.mark.parametrize(
    "lines",
    [
        ["x  # coordinator: ignore[skipped-join]"],
        ["x  # coordinator: ignore[skipped-join"],
        ["x  # coordinator: ignore[]"],
        ["y  # coordinator: ignore", "x"],
        ["print('coordinator: ignore')"],
    ],
)
def test_a_comment_excuses_no_other_code_or_line(lines):
    assert is_kept(*lines)


def test_an_error_cannot_be_excused():
    assert is_kept("x  # coordinator: ignore", code=Code.UNKNOWN_ARGUMENT)


def test_a_comment_on_a_task_excuses_its_template_file():
    found = Diagnostic(UNDECLARED_PARAM, "", Location("q.sql", 1), related=(Related("task", Location("d.py", 1)),))

    assert apply_policy([found], CodePolicy(), {"q.sql": ["x"], "d.py": ["# coordinator: ignore"]}.get) == []


@pytest.mark.parametrize(
    ("raised", "problem"),
    [("skiped-join", "not a code"), ("unknown-task", "always an error"), ("uncalled-dag", "also ignored")],
)
def test_a_list_of_codes_is_refused_with_its_cause(raised, problem):
    variables = {"AIRFLOW__COORDINATOR__IGNORED_CODES": "uncalled-dag", "AIRFLOW__COORDINATOR__RAISED_CODES": raised}

    with pytest.raises(DiagnosticError, match=f"`{raised}`, which is {problem}"):
        read_code_policy(Settings(None, variables))


def test_a_project_ignores_one_code_and_raises_another_which_then_refuses_the_dag(project):
    project.dag("""
        params:
          country: NO
        tasks: [{id: load, run: {}}]
    """)
    project.handlers("""
        @handler
        def load():
            get_current_context()["ti"].xcom_pull("extract")
            get_current_context()["ti"].xcom_pull("clean")  # coordinator: ignore[pull-unknown-task]
    """)
    assert project.json("check").codes == ["ambiguous-yaml", "pull-unknown-task"]

    project.write("airflow.cfg", '[coordinator]\nignored_codes = ambiguous-yaml,\nraised_codes = ["pull-unknown-task"]')
    refused = project.json("run", "d")

    assert [(d["code"], d["severity"], d["line"]) for d in refused.diagnostics] == [("pull-unknown-task", "error", 5)]
    assert (refused.status, refused.tasks) == (1, {})


def test_a_typo_is_one_slip_and_not_a_number_or_a_short_word():
    typos = [("regoin", "region"), ("daily-report", "daily_report"), ("Orders", "orders"), ("load_order", "loadorder")]
    others = [("load_1", "load_2"), ("sales_uk", "sales_us"), ("east", "west"), ("v1_1", "v11"), ("a_load", "load")]

    assert all(is_typo(*pair) and is_typo(*reversed(pair)) for pair in typos)
    assert not any(is_typo(*pair) or is_typo(*reversed(pair)) for pair in others)


def test_a_suggestion_is_certain_only_if_one_candidate_is_a_typo_away():
    assert did_you_mean("load_cart", ["load_carts", "load_all"]).is_certain
    assert not did_you_mean("load_cart", ["load_carts", "load_card"]).is_certain
    assert not did_you_mean("loading", ["load"]).is_certain
