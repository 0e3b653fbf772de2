"""The time at which a broker's messages arrive."""

import time

from jobs.watch.brokers import Mosquitto
from jobs.watch.watching import readings, records


def test_messages_without_a_time_get_that_of_their_arrival_and_keep_it_in_a_replay(watch, tmp_path):
    broker, out = Mosquitto(tmp_path), tmp_path / "out.jsonl"
    options = "--key=topic", "--incidents", "--state=state", "--checkpoint-seconds=1000", "--silence-seconds=0"
    arguments = broker.url("a"), "-o", out, *options
    try:
        (watcher := watch(*arguments)).wait_for_log("subscribed")
        began = time.strftime("%Y-%m-%d", time.gmtime())
        for first in range(0, 800, 20):
            broker.publish("a", readings(20, first))
        watcher.wait_for(lambda: any(event["last_record"] == 701 for event in records(out)))
        watcher.kill()
        before = records(out)
        out.write_bytes(b"")
        (watcher := watch(*arguments)).wait_for_lines(out, len(before))
        watcher.stop()
    finally:
        broker.stop()
    assert records(out)[: len(before)] == before
    assert all(event["start"] >= began and "arrival" not in event["record"] for event in before)
