"""A long list is written and read in pieces, and must come out as if it had not been."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

import pytest
from pydantic import PlainSerializer

from handler_sdk._codec.values import ValueRefused, codec_for, encode


@dataclass
class Branch:
    weight: float
    branches: list["Branch"]


def test_it_is_read_whole_wherever_its_records_seem_to_start():
    branches = [Branch(n, [Branch(0.5, [])] * 30) for n in range(600)]
    rows = [{"a": '},{"a":' * 50, "b": n} for n in range(1000)]

    assert codec_for(list[Branch]).decode(encode(branches)) == branches
    assert codec_for(list[dict]).decode(encode(rows)) == rows
    with pytest.raises(ValueRefused, match=r"`\[600\].weight`"):
        codec_for(list[Branch]).decode(encode([*branches, Branch("heavy", [])]))


@pytest.mark.parametrize("length", [4096, 4097, 8192, 10_000])
@pytest.mark.parametrize("annotation", [Any, list[list[int]], list[list[int]] | None])
def test_it_is_written_whole_wherever_it_is_cut(annotation, length):
    items = [[number] for number in range(length)]

    assert codec_for(annotation).encode(items) == json.dumps(items, separators=(",", ":")).encode()


def test_a_serializer_gets_all_of_it_at_once():
    backwards = Annotated[list[int], PlainSerializer(lambda items: items[::-1])]

    assert json.loads(codec_for(backwards).encode(list(range(10_000)))) == list(reversed(range(10_000)))


def test_a_fault_in_a_late_piece_is_named_by_its_place_in_the_whole():
    with pytest.raises(ValueRefused, match=r"`\[9000\]`"):
        encode([*range(9000), object()])
