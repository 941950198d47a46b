"""Properties of values and checks, over generated types."""

import json
from collections import Counter
from random import Random

import attrs
import jsonschema
from pydantic import BaseModel

from coordinator.checks.assignability import Level, TypeComparer
from coordinator.checks.literals import violations
from coordinator.model.masking import USUAL_NAMES
from coordinator.model.schema import SchemaView
from handler_sdk._codec import schemas
from handler_sdk._codec.values import ValueRefused, codec_for
from tests.handler_sdk.generated_types import Generator

SEEDS = range(300)


def structure(value):
    """Equal only for values of the same classes throughout, apart from numbers, which need only be equal."""
    if isinstance(value, dict):
        return [(structure(key), structure(item)) for key, item in sorted(value.items(), key=lambda pair: str(pair[0]))]
    if isinstance(value, list | tuple | set):
        return type(value), [structure(item) for item in value]
    if attrs.has(type(value)) or isinstance(value, BaseModel) or hasattr(value, "__dataclass_fields__"):
        return type(value), structure(vars(value))
    return value


def attempt(function, argument):
    try:
        return [function(argument)]
    except ValueRefused:
        return []


def test_a_value_arrives_equal_or_is_refused_and_only_a_union_is_ever_refused():
    outcomes = Counter()
    for seed in SEEDS:
        generator, random = Generator(seed), Random(seed)
        generated = generator.type()
        codec = codec_for(generated.annotation)
        assert codec.accepts and codec.produces, (seed, codec.problem)
        for value in (generated.make(random) for _ in range(3)):
            texts = attempt(codec.encode, value)
            arrived = attempt(codec.decode, texts[0]) if texts else []
            outcomes[bool(arrived)] += 1
            assert arrived or generator.has_union, seed
            if arrived:
                assert structure(arrived[0]) == structure(value), seed
                assert jsonschema.Draft202012Validator(json.loads(codec.produces)).is_valid(json.loads(texts[0])), seed

    assert outcomes[True] > 10 * outcomes[False] > 0


def test_a_type_that_is_described_once_is_read_and_written_alike():
    trees = [codec_for(Generator(seed).type().annotation)._tree for seed in SEEDS]
    plain = [tree.schema for tree in trees if schemas.is_written_as_read(tree.schema)]
    assert 5 < len(plain) < len(trees) / 2
    for schema in plain:
        assert schemas.json_schema(schema, "validation") == schemas.json_schema(schema, "serialization")


def test_an_edge_or_a_literal_that_check_refuses_never_succeeds():
    refused = Counter()
    for seed in SEEDS:
        produced, random = Generator(seed).type(), Random(seed)
        producer = codec_for(produced.annotation)
        texts = [text for _ in range(3) for text in attempt(producer.encode, produced.make(random))]
        for variation in (None, "other"):
            consumer = codec_for(Generator(seed, variation).type().annotation)
            accepts = json.loads(consumer.accepts)
            fit = TypeComparer().fit(SchemaView.of(json.loads(producer.produces)), SchemaView.of(accepts))
            assert variation or fit.level <= Level.UNKNOWN, (seed, fit)
            refused["edges"] += fit.level is Level.NEVER
            for text in texts:
                faults = [
                    found for found in violations("x", json.loads(text), accepts, USUAL_NAMES) if found.is_certain
                ]
                refused["literals"] += bool(faults)
                if faults or fit.level is Level.NEVER:
                    assert not attempt(consumer.decode, text), (seed, fit, faults, text)

    assert min(refused.values()) > len(SEEDS) / 10
