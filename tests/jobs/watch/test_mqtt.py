"""Against a real mosquitto."""

import datetime
import ipaddress
import json
import os
import random
import socket
import subprocess
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jobs.watch.brokers import Mosquitto
from jobs.watch.watching import PATIENCE_SECONDS, append, readings, records, unbroken
from paho.mqtt import publish
from support import program, run


@pytest.fixture
def broker(tmp_path):
    yield (broker := Mosquitto(tmp_path))
    broker.stop()


def ids(path):
    return [record["id"] for record in records(path)]


def test_topics_key_bare_numbers(watch, broker, tmp_path):
    out = tmp_path / "out.jsonl"
    watcher = watch(broker.url("plant/+/#"), "--key", "topic", "-o", out)
    watcher.wait_for_log("subscribed")
    with broker.client() as client:
        for number, line in enumerate(readings(600)):
            is_large = number % 2 and number != 599
            value = json.loads(line)["volts"] * (10 if is_large else 1)
            client.publish(f"plant/{number % 2}/volts", value, 1)
        client.publish("plant/0/volts", b"\1\2", 1)
        watcher.wait_for_log("1 rejected")
        watcher.wait_for_lines(out, 600)
    watcher.stop()
    *usual, last = records(out)
    assert last["topic"] == "plant/1/volts" and last["is_anomaly"]
    assert sum(record["is_anomaly"] for record in usual) <= 2
    assert records(tmp_path / "out.jsonl.rejected.jsonl")[0]["record"] == "base64:AQI="


def test_numbers_switches_and_words_share_a_subscription(watch, broker, tmp_path):
    chance, out = random.Random(0), tmp_path / "out.jsonl"
    payloads = {
        "lamp": lambda: chance.choice(["ON", "OFF"]),
        "door": lambda: chance.choice(["true", "false"]),
        "mode": lambda: chance.choice(["heat", "eco", "away"]),
        "celsius": lambda: f"{chance.gauss(21, 0.2):.2f}",
    }
    messages = [(f"home/{name}", make()) for _ in range(800) for name, make in payloads.items()]
    messages[2803], messages[3002] = ("home/celsius", "85.0"), ("home/mode", "fault")
    (watcher := watch(broker.url("home/#"), "--key", "topic", "-o", out)).wait_for_log("subscribed")
    publish.multiple([(*message, 1, False) for message in messages], "127.0.0.1", broker.port)
    watcher.wait_for_lines(out, len(messages))
    assert " 0 rejected" in watcher.stop()
    assert [row for row, record in enumerate(records(out)) if record["is_anomaly"]] == [2803, 3002]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_kills_and_a_restart_of_the_broker_lose_nothing(watch, broker, tmp_path, version):
    (tmp_path / "watch.toml").write_text(f'[watch]\nmqtt_version = "{version}"\n')
    out = tmp_path / "out.jsonl"
    arguments = broker.url("plant/#"), "-o", out, "--state", "state", "--config", "watch.toml"
    broker.publish("plant/a", readings(1), retain=True)
    watcher = watch(*arguments)
    watcher.wait_for_lines(out, 1)
    feeding = threading.Thread(target=broker.publish, args=("plant/a", readings(2999, 1)))
    feeding.start()
    watcher.wait_for_lines(out, 300)
    watcher.kill()
    feeding.join()
    watcher = watch(*arguments)
    watcher.wait_for_lines(out, 1000)
    broker.stop()
    watcher.wait_for_log("trying again")
    broker.start()
    broker.publish("plant/a", readings(1000, 3000))
    watcher.wait_for(lambda: set(ids(out)) == set(range(4000)))
    watcher.stop()
    assert ids(out).count(0) == 1


def test_a_retained_message_is_scored_once_though_the_session_is_lost(watch, broker, tmp_path):
    out = tmp_path / "out.jsonl"
    broker.publish("plant/a", readings(1), retain=True)
    watcher = watch(broker.url("plant/#"), "-o", out, "--client-id", "ours")
    watcher.wait_for_lines(out, 1)
    with socket.create_connection(("127.0.0.1", broker.port)) as twin:  # A clean start under the same id.
        twin.sendall(b"\x10\x10\0\4MQTT\4\2\0\0\0\4ours")
        twin.recv(4)
    watcher.wait_for_log("subscribed", times=2)
    broker.publish("plant/a", readings(1, 1))
    watcher.wait_for_lines(out, 2)
    assert "did not keep the session" in watcher.stop()
    assert ids(out) == [0, 1]


def test_records_go_to_a_topic_once_the_broker_is_back(watch, broker, tmp_path):
    received, subscribed = [], threading.Event()
    append(tmp_path / "feed.jsonl", lines := list(readings(1500)))
    with broker.client() as client:
        client.on_message = lambda _, __, message: received.append(message.payload.decode())
        client.on_subscribe = lambda *_: subscribed.set()
        client.subscribe("scored", 1)
        assert subscribed.wait(PATIENCE_SECONDS)
        watcher = watch("feed.jsonl", "-o", broker.url("scored"), "--state", "state")
        watcher.wait_for(lambda: len(received) == 1500)
    assert received == unbroken(lines).splitlines()
    broker.stop()
    append(tmp_path / "feed.jsonl", readings(1, 1500))
    watcher.wait_for_log("reading waits")
    broker.start()
    watcher.wait_for_log("reading goes on")
    watcher.stop()
    assert "read again as input" in run("watch", broker.url("#"), "-o", broker.url("scored"), status=2).stderr


def test_a_record_that_the_broker_refuses_is_counted_and_kept_with_the_rejects(tmp_path):
    broker, kept = Mosquitto(tmp_path, "allow_anonymous true", "max_packet_size 1000"), tmp_path / "kept.jsonl"
    lines = [*readings(3), json.dumps({"id": 3, "text": "x" * 2000}) + "\n"]
    try:
        done = run("watch", "-", "-o", broker.url("scored"), "--rejects", kept, input="".join(lines))
    finally:
        broker.stop()
    assert "1 rejected" in done.stderr
    assert [json.loads(entry["record"])["id"] for entry in records(kept)] == [3]


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=broker")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + draft.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


def test_tls_and_a_login_from_the_environment(watch, tmp_path):
    pem, passwords, out = self_signed(tmp_path / "broker.pem"), tmp_path / "passwords", tmp_path / "out.jsonl"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "plant", "hunter2"], check=True)
    broker = Mosquitto(tmp_path, f"certfile {pem}", f"keyfile {pem}", f"password_file {passwords}")
    try:
        url = broker.url("a").replace("mqtt:", "mqtts:")
        assert "certificate is not trusted" in run("watch", url, status=1).stderr
        refusal = run("watch", url.replace("//", "//plant:hunter3@"), "--ca-file", pem, status=1).stderr
        assert "not authorized" in refusal and "hunter" not in refusal
        login = os.environ | {"ODDFLOW_MQTT_USERNAME": "plant", "ODDFLOW_MQTT_PASSWORD": "hunter2"}
        watcher = watch(url, "--ca-file", pem, "-o", out, "--state", "state", env=login)
        watcher.wait_for_log("subscribed")
        run("watch", "-", "-o", url, "--ca-file", pem, env=login, input="".join(readings(200)))
        watcher.wait_for_lines(out, 200)
        assert "hunter" not in watcher.stop()
        assert not any(b"hunter" in path.read_bytes() for path in (tmp_path / "state").iterdir())
    finally:
        broker.stop()


def test_a_broker_that_refuses_version_5_is_asked_for_the_older_one(watch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_SECONDS)
        watcher, levels = watch(f"mqtt://127.0.0.1:{server.getsockname()[1]}/a"), []
        for _ in range(2):
            with server.accept()[0] as connection:
                levels.append(connection.recv(1000).partition(b"MQTT")[2][0])
                connection.sendall(b"\x20\2\0\1")
        watcher.stop()
    assert levels == [5, 4]
