"""Addresses, and what payloads become."""

import json
import sys

import pytest

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.sources.messages import Messages
from oddflow.core.errors import OddflowError, UsageError


def taken(payload, topic="t"):
    messages = Messages("broker", None, names_topic=True)
    messages.add(topic, payload)
    chunk = messages.take(None)
    return [json.loads(line) for line in chunk.data.splitlines()], [text for _, text in chunk.rejected]


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        (b'{"a":1}', [{"a": 1}]),
        (b'\xef\xbb\xbf {\r\n  "a": 1\r\n}\n\0', [{"a": 1}]),
        (b"{ }", [{}]),
        (b'[{"a":1}, {"a":2}]', [{"a": 1}, {"a": 2}]),
        (b'{"a":{"topic":1}}', [{"a": {"topic": 1}}]),
        (b"-21.50\n", [{"value": -21.5}]),
        (b"+.5", [{"value": 0.5}]),
        (b'"007"', [{"value": 7}]),
        (b"true", [{"value": True}]),
        (b"", []),
    ],
)
def test_payloads_become_records(payload, fields):
    assert taken(payload) == ([{"topic": "t"} | each for each in fields], [])


@pytest.mark.parametrize("payload", [b"offline", b"1,2", b'1,"a":2', b"[1]", b"[" * 100_000, b"\xff\x00\x01"])
def test_other_payloads_are_rejected_whole(payload):
    assert taken(payload) == ([], [payload.decode(errors="backslashreplace")])


def test_a_topic_stays_text_and_hides_no_field():
    assert taken(b'{"topic":"own"}', topic='a","b') == ([{"broker_topic": 'a","b', "topic": "own"}], [])


def test_an_address_keeps_its_wildcards_and_hides_its_login():
    address = parse_address("mqtts://me:p%40ss@[::1]/a/+/#")
    assert (address.servers, address.topic, address.password) == ((("::1", 8883),), "a/+/#", "p@ss")
    assert "p@ss" not in f"{address} {address!r}"


@pytest.mark.parametrize("text", ["mqtt://me:secret@host", "mqtt://host:99999/a", "kafka://me:se/cret@host/a"])
def test_a_malformed_address_is_not_repeated(text):
    with pytest.raises(UsageError, match=r"has the form \w+://host:port/topic$"):
        parse_address(text)


def test_a_missing_client_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(OddflowError, match=r"pip install 'oddflow\[kafka\]'"):
        parse_address("kafka://host/topic")
