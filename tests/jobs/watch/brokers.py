"""A real mosquitto and librdkafka's mock cluster, both on loopback."""

import contextlib
import ctypes
import getpass
import itertools
import socket
import subprocess
import threading

from jobs.watch.watching import PATIENCE_SECONDS, free_port, wait_for
from paho.mqtt.client import CallbackAPIVersion, Client
from support import program

from oddflow.connectors.brokers.address import parse_address
from oddflow.connectors.endpoints import open_topic
from oddflow.connectors.rejects import HeldRejects
from oddflow.connectors.sources.feeds import Feeds
from oddflow.connectors.sources.source import Chunk
from oddflow.core.settings.watch import BrokerOptions


def block_of(lines):
    text = "".join(f"{line.strip()}\n" for line in lines).encode()
    (block,) = Feeds(None, HeldRejects()).decode("feed", Chunk("", "feed", text, "end", format="jsonl"))
    return block


@contextlib.contextmanager
def sink_to(url, **options):
    with open_topic(
        parse_address(url), BrokerOptions(**options), [], threading.Event(), rejects := HeldRejects()
    ) as sink:
        yield sink, rejects


class Mosquitto:
    def __init__(self, folder, *settings):
        self.port, self._config = free_port(), folder / "mosquitto.conf"
        usual = [f"user {getpass.getuser()}", "max_queued_messages 0", "persistence true"]
        listener = [f"listener {self.port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
        self._config.write_text("\n".join([*usual, f"persistence_location {folder}/", *listener, ""]))
        self.start()

    def start(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._is_listening)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def url(self, topic):
        return f"mqtt://127.0.0.1:{self.port}/{topic}"

    @contextlib.contextmanager
    def client(self, **options):
        client = Client(CallbackAPIVersion.VERSION2, **options)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, topic, payloads, retain=False):
        """Return when the broker has all that an iterator gives."""
        with self.client() as client:
            while some := list(itertools.islice(payloads, 10_000)):  # Only 65,535 can be under way.
                for sent in [client.publish(topic, payload.strip(), 1, retain) for payload in some]:
                    sent.wait_for_publish(PATIENCE_SECONDS)

    def _is_listening(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class MockKafka:
    """It speaks Kafka's protocol. Each topic has four partitions. Only librdkafka's C interface can make it fail."""

    def __init__(self):
        from confluent_kafka import Producer, cimpl

        self._library = ctypes.CDLL(cimpl.__file__)
        self._owner = self._new("rd_kafka_new", 0, self._quiet_settings(), None, ctypes.c_size_t(0))
        self._cluster = self._new("rd_kafka_mock_cluster_new", self._owner, 1)
        self.server = ctypes.string_at(self._new("rd_kafka_mock_cluster_bootstraps", self._cluster)).decode()
        self.call("group_initial_rebalance_delay_ms", 0)
        self.call("set_group_consumer_heartbeat_interval_ms", 100)
        self.producer = Producer({"bootstrap.servers": self.server, "log_level": 0})

    def close(self):
        self.producer.close()
        self._library.rd_kafka_mock_cluster_destroy(self._cluster)
        self._library.rd_kafka_destroy(self._owner)

    def call(self, name, *arguments):
        getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def fail(self, request, error, times=1):
        """Answer the next requests of a kind with an error."""
        kind = {"produce": 0, "fetch": 1, "commit": 8, "join": 11}[request]
        self.call("push_request_errors_array", kind, ctypes.c_size_t(times), (ctypes.c_int * times)(*[error] * times))

    def delete_before(self, topic, partition, offset):
        self.call("partition_delete_records", topic.encode(), partition, ctypes.c_int64(offset))

    def committed(self, topic, group="oddflow"):
        """The sum of the group's offsets."""
        from confluent_kafka import Consumer, TopicPartition

        with Consumer({"bootstrap.servers": self.server, "group.id": group, "log_level": 0}) as consumer:
            offsets = consumer.committed([TopicPartition(topic, number) for number in range(4)], PATIENCE_SECONDS)
        return sum(max(each.offset, 0) for each in offsets)

    def url(self, topic):
        return f"kafka://{self.server}/{topic}"

    def publish(self, topic, payloads, key=lambda number: None, milliseconds=lambda number: 0):
        for number, payload in enumerate(payloads):
            self.producer.produce(topic, payload.strip(), key(number), number % 4, timestamp=milliseconds(number))
        assert not self.producer.flush(PATIENCE_SECONDS)

    def _new(self, name, *arguments):
        function = getattr(self._library, name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def _quiet_settings(self):
        settings = self._new("rd_kafka_conf_new")
        self._library.rd_kafka_conf_set(settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        return settings
