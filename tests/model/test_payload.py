"""Values as they pass between tasks."""

import json

import pytest

from coordinator.model import payload


@pytest.mark.parametrize(
    ("stored", "plain"),
    [("12345678901234567.890", b"12345678901234567.890"), ("1E+3", b"1E+3"), (12.5, b"12.5"), ("NaN", b"NaN")],
)
def test_airflows_decimal_becomes_a_number_and_keeps_its_digits_as_an_item(stored, plain):
    tagged = json.dumps([{"__classname__": "decimal.Decimal", "__version__": 1, "__data__": stored}, "12.50"]).encode()

    text = payload.untag(tagged)

    assert text == b'[%s,"12.50"]' % plain
    assert payload.dump_exactly(payload.load_exactly(text)[0]) == plain
