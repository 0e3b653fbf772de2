"""The source and the sink by themselves, against a real mosquitto."""

import contextlib
import json
import select
import socket

import pyarrow as pa
import pytest
from jobs.watch.brokers import Mosquitto, block_of, sink_to
from jobs.watch.watching import readings, wait_for
from paho.mqtt.client import CallbackAPIVersion, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.brokers.mqtt_bulk import RETAINED, BulkClient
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


def test_messages_with_properties_and_of_any_size_and_qos_arrive_whole(start_broker):
    broker, properties = start_broker(), Properties(PacketTypes.PUBLISH)
    properties.UserProperty = "trace", "x" * 200
    sizes = [0, 100, 200, 20_000, 3_000_000, 1] * 3
    with subscribed(broker.url("#")) as until, broker.client(protocol=MQTTv5) as client:
        for number, size in enumerate(sizes):
            payload = json.dumps({"text": "x" * size, "id": number})
            client.publish("süd/" + "a" * number, payload, number // 6, properties=properties if number % 2 else None)
        assert until(len(sizes) - 1) == list(range(len(sizes)))


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_packets_may_arrive_in_any_pieces_and_a_malformed_one_ends_the_connection(size):
    packets = b"\x32\xcd\1\0\1a\1\2" + b"x" * 200 + b"\xd0\0" + b"\x31\3\0\1b"  # The second answers a ping.
    client, found = BulkClient(CallbackAPIVersion.VERSION2), []
    with socket.create_server(("127.0.0.1", 0)) as server:
        client.connect(*server.getsockname())
        with server.accept()[0] as broker:
            broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start in range(0, len(packets), size):
                broker.sendall(packets[start : start + size])
                select.select([client.socket()], [], [])
                found += client.receive()
            assert found == [("a", b"x" * 200, 0b0010, 258), ("b", b"", RETAINED, 0)]
            broker.sendall(b"\x30\3\0\7b")
            wait_for(lambda: client.receive() or not client.socket())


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
