import pytest
import yaml

from coordinator.model.diagnostics import DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.model.yaml_nodes import plain
from coordinator.readers.yaml import airflow_objection, read_documents


def refusal(text, **limits):
    with pytest.raises(DiagnosticError) as raised:
        read_documents(text, "f", Limits(**limits))
    return raised.value.diagnostic


@pytest.mark.parametrize(
    "text",
    [
        "[no, NO, On, ~, null, 0450, 0x1f, 1_000, 14:45, 1e3, 1.0e+3, .inf, 2026-01-02, 2026-01-02T03:04:05Z, 09]",
        "[!!str 1, !!int '1', !!float 1, ! 1, '<<', !!seq [1]]",
        "a: |\n  x\n   y\nb: >-\n  x\n  y\n",
        "[&a {x: 1, y: 1}, &b {x: 2, z: 2}, {y: 3, <<: [*a, *b]}]",
        "a: &a 1\n---\n---\nb: &a 2\n",
    ],
)
def test_values_are_those_that_pyyaml_gives(text):
    expected = [document for document in yaml.safe_load_all(text) if document is not None]

    assert [plain(document) for document in read_documents(text, "f", Limits())] == expected


def test_a_place_is_counted_in_characters():
    (document,) = read_documents("# é\né: [ü, wörd]", "f", Limits())

    assert document.entries["é"].value.items[1].location == Location("f", 2, 8, 4)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\na: 2", 2, "duplicate key `a`"),
        ("a: &x 1\nb: &x 2", 2, "defined twice"),
        ("a: *x", 1, "no anchor"),
        ("a: &x 1\n---\nb: *x", 3, "no anchor"),
        ("a: &x [*x]", 1, "refers to itself"),
        ("a: &x {<<: *x}", 1, "refers to itself"),
        ("a: {<<: 1}", 1, "merges mappings"),
        ("a: <<", 1, "only valid as a key"),
        ("<<", 1, "only valid as a key"),
        ("a: {{ ds }}", 1, "needs quotes"),
        ("a: !!python/object/apply:os.getpid []", 1, "not supported"),
        ("a: !!python/name:os.getpid", 1, "cannot be read"),
        ("a: !!seq {b: 1}", 1, "not supported"),
        ("a: 2026-13-01", 1, "quote it"),
        pytest.param("a: 0x" + "f" * 3900, 1, "quote it", id="a number too long to print"),
        ("é: 1\nb: \x07", 2, "control characters"),
        ("a:\n\tb: 1", 2, "has a tab"),
        ("a: 1\nb:\xa02\nc: 3", 2, "no-break space"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a: 1\nb: 'open\n", 2, "starts on line 2"),
    ],
)
def test_bad_yaml_is_refused_at_its_line_with_its_cause(text, line, words):
    found = refusal(text)

    assert (found.code.slug, found.location.line) == ("invalid-yaml", line)
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    ("text", "limit", "size"),
    [
        ("[[[1]]]", "max_nesting", 3),
        ("[&a [[1]], [*a]]", "max_nesting", 4),
        ("[&a [1, 2], *a]", "max_yaml_nodes", 7),
        ("[&a abc, *a]", "max_value_bytes", 6),
    ],
)
def test_a_limit_is_exact_and_counts_what_aliases_expand_to(text, limit, size):
    assert read_documents(text, "f", Limits(**{limit: size}))
    assert limit in refusal(text, **{limit: size - 1}).message


@pytest.mark.parametrize(
    ("text", "hint"), [("a: 1\nb:\t2", "use spaces, not a tab"), ("a: 1\nb: [x?y=1]", "quote the value")]
)
def test_what_only_airflows_parser_refuses_is_read_with_a_warning(text, hint):
    warning = airflow_objection(text, "f")

    assert read_documents(text, "f", Limits())
    assert (warning.is_error, warning.location.line, warning.hint) == (False, 2, hint)


def test_a_tab_or_a_question_mark_within_text_is_no_cause_for_a_warning():
    assert airflow_objection("a: ['x?\ty']  # \t\nb: |\n  x\ty\n", "f") is None
