"""Addresses, and what payloads become."""

import gzip
import json
import random
import struct
import sys

import pytest

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.brokers.payloads import unspelled
from oddflow.connectors.rejects import HeldRejects
from oddflow.connectors.sources.feeds import Feeds
from oddflow.connectors.sources.messages import Messages
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.evidence import ARRIVAL_TIME


def taken(payload, topic="t", key=None):
    messages = Messages("broker", None, names_topic=True)
    messages.add(topic, payload, key)
    chunk = messages.take(None)
    return [json.loads(line) for line in chunk.data.splitlines()], chunk.rejected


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
        (b"ON", [{"value": "ON"}]),
        (b'"not \\"home\\""', [{"value": 'not "home"'}]),
        (b'1,"a":2', [{"value": '1,"a":2'}]),
        (b"21.5\0\0\0", [{"value": 21.5}]),
        (b'\0\0\0\0\n{"a":1}', [{"a": 1}]),
        (b"\1" + bytes(range(16)) + b'{"a":1}', [{"a": 1}]),
        (b"", []),
    ],
)
def test_payloads_become_records(payload, fields):
    assert taken(payload) == ([{"topic": "t"} | each for each in fields], [])


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"the pump has stopped again", "--format log"),
        (b"[1]", "no JSON object"),
        pytest.param(b"[" * 100_000, "no JSON object", id="deep"),
        (b"\0\0\0\0\7" + b"2", "Avro or Protobuf in Confluent's framing (schema 7)"),  # The number 25.
        (gzip.compress(b'{"a":1}', mtime=0), "gzip"),
        (struct.pack(">i", 49), "binary"),
        (struct.pack("<i", 49), "binary"),
        (b"\n\3abc\x10\1", "binary"),
        (b"\xff\xfe", "no JSON object"),
    ],
)
def test_other_payloads_are_rejected_whole_and_by_name(payload, cause):
    found, ((given_cause, text),) = taken(payload)
    assert not found and cause in given_cause and unspelled(text) == payload


def test_each_damaged_message_is_a_record_or_a_reject():
    chance, messages, rejects = random.Random(0), Messages("broker", None, names_topic=True), HeldRejects()
    for _ in range(2000):
        payload = bytearray(chance.choice([b'{"a":1,"topic":"x"}', b'{"a":"b c"}', b"-12.5e3", b'"heating"']))
        payload[(at := chance.randrange(len(payload))) : at + chance.randrange(3)] = [
            chance.choice(b'"\\\n\r}{,\0\xff')
        ]
        messages.add("t", bytes(payload), chance.choice([None, b"\xff"]))
    count = sum(map(len, Feeds(None, rejects).decode("feed", messages.take(None))))
    assert count > 100 and count + len(rejects.held) == 2000


@pytest.mark.parametrize("key", [b"pump", b"", b"\0\0\0\1", b"base64:AA==", "größe".encode(), b"\xff"])
def test_a_key_can_be_had_back(key):
    (record,), _ = taken(b'{"a":1}', key=key)
    assert unspelled(record["kafka_key"]) == key


def test_each_record_gets_the_time_and_the_key_of_its_message():
    messages = Messages("broker", "log", names_topic=False)
    messages.add("t", b"2026-01-01 10:00:00 ERROR one\n  at frame\n", b"web", 1000)
    messages.add("t", b"\0\0\0\0\7\2", b"avro", 2000)
    messages.add("t", b"2026-01-01 10:00:01 INFO two", None, 3000)
    (block,) = Feeds("log", rejects := HeldRejects()).decode("broker", messages.take(None))
    assert block.records["kafka_key"].to_pylist()[:: len(block) - 1] == ["web", None]
    assert [time.second for time in block.fields[ARRIVAL_TIME].to_pylist()][:: len(block) - 1] == [1, 3]
    assert len(rejects.held) == 1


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
    with pytest.raises(OddflowError, match=r"pip install '.*\[kafka\]'"):
        parse_address("kafka://host/topic")
