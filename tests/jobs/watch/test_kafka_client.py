"""The source and the sink by themselves, on librdkafka's mock cluster."""

import json

import pyarrow as pa
import pytest
from confluent_kafka import Consumer, KafkaError
from jobs.watch.brokers import MockKafka, block_of, sink_to
from jobs.watch.watching import readings, wait_for

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.brokers.kafka import given_settings, new_client
from oddflow.connectors.sources import kafka_order
from oddflow.connectors.sources.kafka import KafkaSource
from oddflow.connectors.sources.source import Run
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings.watch import BrokerOptions

EPOCH = 1_700_000_000_000


class Reader:
    def __init__(self, kafka, topic="plant", position=None, group="oddflow", protocol="consumer"):
        options = BrokerOptions(group=group, kafka={"group.protocol": protocol, "fetch.wait.max.ms": 20})
        self.source = KafkaSource(parse_address(kafka.url(topic)), options, None, from_end=False, names_topic=False)
        self.source.open({"": position} if position else {}, Run(None, lambda: None))
        self.chunks, self.records = [], []
        kafka.readers.append(self)

    def read(self):
        for chunk in self.source.read():
            self.chunks.append(chunk)
            self.records += map(json.loads, chunk.data.splitlines())
        return self

    def take(self, count):
        wait_for(lambda: len(self.read().records) >= count)
        return [record["id"] for record in self.records]


@pytest.fixture
def kafka():
    kafka = MockKafka()
    kafka.readers = []
    yield kafka
    for reader in kafka.readers:
        reader.source._consumer.close()
    kafka.close()


@pytest.mark.parametrize("in_a_millisecond", [1, 400])
def test_a_backlog_is_read_in_the_order_of_its_times(kafka, monkeypatch, in_a_millisecond):
    monkeypatch.setattr(kafka_order, "_HELD_BYTES", 800_000)  # Partitions are paused and resumed.
    for first in range(0, 12_000, 2000):
        times = [EPOCH + number // in_a_millisecond for number in range(first, first + 2000)]
        kafka.publish("plant", readings(2000, first), milliseconds=times.__getitem__)
    reader = Reader(kafka)
    assert (ids := reader.take(12_000)) and sorted(ids) == list(range(12_000))
    assert max(abs(place - number) for place, number in enumerate(ids)) < 4
    assert [time for chunk in reader.chunks for time in chunk.times] == [EPOCH + n // in_a_millisecond for n in ids]
    assert not any(chunk.is_other_share for chunk in reader.chunks)


def test_a_partition_that_cannot_be_read_is_not_awaited_for_ever(kafka, monkeypatch):
    monkeypatch.setattr(kafka_order, "_MOST_WAITING_SECONDS", 0.5)
    kafka.publish("plant", readings(40))
    kafka.call("partition_set_leader", b"plant", 3, -1)
    reader = Reader(kafka)
    assert sorted(reader.take(30)) == [number for number in range(40) if number % 4 != 3]
    assert reader.chunks[0].is_other_share


def test_an_instance_without_partitions_stands_by(kafka):
    kafka.call("topic_create", b"plant", 1, 1)
    first = Reader(kafka)
    kafka.producer.produce("plant", b'{"id":0}')
    first.take(1)
    second = Reader(kafka)
    wait_for(lambda: first.read().source.is_standing_by != second.read().source.is_standing_by)


def test_messages_lost_to_retention_are_reported(kafka):
    kafka.publish("plant", readings(40))
    kafka.publish("plant", readings(40, 40))
    kafka.delete_before("plant", 2, 10)
    reader = Reader(kafka, position=[["plant", number, 3] for number in range(4)])
    assert sorted(reader.take(61)) == [number for number in range(12, 80) if number % 4 != 2 or number >= 40]
    ((cause, _),) = (entry for chunk in reader.chunks for entry in chunk.rejected)
    assert "up to 7 messages are lost" in cause and "offsets 3 to 9 in partition 2" in cause


def test_an_offset_beyond_the_end_starts_the_partition_over(kafka):
    kafka.publish("plant", readings(8))
    assert sorted(Reader(kafka, position=[["plant", 0, 99]]).take(8)) == list(range(8))


@pytest.mark.parametrize(("group", "first"), [("oddflow", 8), ("other", 0)])
def test_saved_offsets_hold_only_for_their_group(kafka, group, first):
    kafka.publish("plant", readings(8))
    (reader := Reader(kafka)).take(8)
    reader.source.close()
    kafka.publish("plant", readings(8, 8))
    position = json.loads(json.dumps(reader.chunks[-1].position))
    assert sorted(Reader(kafka, position=position, group=group).take(16 - first)) == list(range(first, 16))


@pytest.mark.parametrize(
    ("request_kind", "error"),
    [
        ("fetch", KafkaError.TOPIC_AUTHORIZATION_FAILED),
        ("join", KafkaError.GROUP_AUTHORIZATION_FAILED),
        ("commit", KafkaError.GROUP_AUTHORIZATION_FAILED),
    ],
)
def test_a_consumer_without_permission_ends(kafka, request_kind, error):
    kafka.publish("plant", readings(8))
    kafka.fail(request_kind, error, times=100)
    reader = Reader(kafka, protocol="classic")
    with pytest.raises(OddflowError, match="authorization failed"):
        wait_for(lambda: reader.read().source.receipt()())


def test_keys_go_in_and_out(kafka):
    keys = [b"pump", None, b"\0\0\0\7", b"007"]
    kafka.publish("plant", readings(4), key=keys.__getitem__)
    (reader := Reader(kafka)).take(4)
    with sink_to(kafka.url("scored")) as (sink, _):
        sink.write(block_of(map(json.dumps, reader.records)), pa.table({"anomaly_score": [0] * 4}))
    (again := Reader(kafka, "scored", group="next")).take(4)
    found = {record["id"]: record.get("broker_kafka_key") for record in again.records}
    assert found == {0: "pump", 1: None, 2: "base64:AAAABw==", 3: "007"}


def test_a_record_that_is_too_large_is_kept_and_the_others_arrive(kafka):
    lines = [json.dumps({"id": number, "text": "x" * (2_000_000 if number == 2 else 1)}) for number in range(6)]

    def write(sink, some):
        sink.write(block_of(some), pa.table({"score": [0] * len(some)}))

    kafka.call("topic_create", b"scored", 1, 1)
    with sink_to(kafka.url("scored")) as (sink, rejects):
        write(sink, lines[:3])
        kafka.fail("produce", KafkaError.MSG_SIZE_TOO_LARGE, times=2)  # The batch, and then its first alone.
        write(sink, lines[3:])
    assert [json.loads(record)["id"] for *_, record in rejects.held] == [2, 3]
    assert Reader(kafka, "scored").take(4) == [0, 1, 4, 5]


def test_settings_are_passed_through(monkeypatch):
    monkeypatch.setenv("ODDFLOW_KAFKA_SASL_PASSWORD", "hunter2")
    for link in ("SERVICE_HOST", "SERVICE_PORT_TLS", "PORT", "PORT_9092_TCP_ADDR", "BOOTSTRAP_SERVICE_HOST"):
        monkeypatch.setenv(f"ODDFLOW_KAFKA_{link}", "set by Kubernetes")
    options = BrokerOptions(kafka={"sasl": {"mechanism": "PLAIN"}, "linger.ms": 5}, kafka_option=["linger.ms=7"])
    settings = given_settings(parse_address("kafka://one,two:9093/plant"), options)
    expected = {
        "sasl.password": "hunter2",
        "sasl.mechanism": "PLAIN",
        "linger.ms": "7",
        "security.protocol": "SASL_SSL",
    }
    assert settings.items() >= (expected | {"bootstrap.servers": "one:9092,two:9093"}).items()
    assert "set by Kubernetes" not in settings.values()


@pytest.mark.parametrize("option", ["enable.auto.commit=true", "no.such.setting=1"])
def test_a_wrong_setting_is_named(kafka, option):
    options = BrokerOptions(kafka_option=[option, "group.id=g"])
    with pytest.raises(UsageError, match=option.partition("=")[0]):
        new_client(Consumer, given_settings(parse_address(kafka.url("plant")), options))
