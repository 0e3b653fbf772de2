"""A real mosquitto and librdkafka's mock cluster, both on loopback."""

import contextlib
import getpass
import itertools
import socket
import subprocess

from jobs.watch.watching import PATIENCE_SECONDS, free_port, wait_for
from paho.mqtt.client import CallbackAPIVersion, Client
from support import program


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
    def client(self):
        client = Client(CallbackAPIVersion.VERSION2)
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
    """It speaks Kafka's protocol for as long as its producer lives. Each topic has four partitions."""

    def __init__(self):
        from confluent_kafka import Producer

        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._producer.list_topics(timeout=PATIENCE_SECONDS).brokers.values()
        self.server = f"127.0.0.1:{broker.port}"

    def url(self, topic):
        return f"kafka://{self.server}/{topic}"

    def publish(self, topic, payloads):
        for number, payload in enumerate(payloads):
            self._producer.produce(topic, payload.strip(), partition=number % 4)
        assert not self._producer.flush(PATIENCE_SECONDS)
