"""The source and the sink by themselves, against a real mosquitto."""

import contextlib
import json

import pyarrow as pa
import pytest
from jobs.watch.brokers import Mosquitto, block_of, sink_to
from jobs.watch.watching import readings, wait_for

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.sources.mqtt import MqttSource
from oddflow.connectors.sources.source import Run
from oddflow.core.errors import OddflowError
from oddflow.core.log import log
from oddflow.core.settings.watch import BrokerOptions


@pytest.fixture
def start_broker(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*settings):
            broker = Mosquitto(tmp_path, "allow_anonymous true", *settings)
            stack.callback(broker.stop)
            return broker

        yield start


@contextlib.contextmanager
def subscribed(url, from_end=False):
    """Yields a function that waits for a record, and returns the ids of all so far."""
    source, chunks = MqttSource(parse_address(url), BrokerOptions(), None, client_id=None, from_end=from_end), []

    def ids():
        chunks.extend(source.read())
        source.receipt()
        return [json.loads(line)["id"] for chunk in chunks for line in chunk.data.splitlines()]

    with contextlib.closing(source):
        source.open({}, Run(None, lambda: None))
        wait_for(lambda: ids() or chunks)
        yield lambda last: wait_for(lambda: last in ids()) and ids()


@pytest.mark.parametrize(("from_end", "expected"), [(False, [0, 1]), (True, [1])])
def test_from_end_skips_only_the_retained_messages_that_were_there(start_broker, from_end, expected):
    broker = start_broker()
    broker.publish("a", readings(1), retain=True)
    with subscribed(broker.url("a"), from_end) as until:
        broker.publish("a", readings(1, 1), retain=True)
        assert until(1) == expected


def test_a_broker_with_only_qos_0_is_named(start_broker, monkeypatch):
    monkeypatch.setattr(log, "warning", (warnings := []).append)
    broker = start_broker("max_qos 0")
    with subscribed(broker.url("a")):
        assert "grants only QoS 0" in warnings[0]
    with sink_to(broker.url("a")) as (sink, _), pytest.raises(OddflowError, match="only QoS 0"):
        sink.write(block_of(readings(1)), pa.table({"score": [0]}))


@pytest.mark.parametrize(
    ("limit", "version"), [("max_packet_size", "5"), ("max_packet_size", "3.1.1"), ("message_size_limit", "5")]
)
def test_a_record_that_is_too_large_is_kept_and_the_others_arrive(start_broker, limit, version):
    broker = start_broker(f"{limit} 1000")
    lines = [json.dumps({"id": number, "text": "x" * (2000 if number == 25 else 1)}) for number in range(60)]
    with subscribed(broker.url("a")) as until, sink_to(broker.url("a"), mqtt_version=version) as (sink, rejects):
        sink.write(block_of(lines), pa.table({"score": [0] * 60}))
        assert until(59) == [*range(25), *range(26, 60)]
    ((_, line, _, record),) = rejects.held
    assert (line, json.loads(record)) == (26, json.loads(lines[25]) | {"score": 0})
