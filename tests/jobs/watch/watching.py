"""Real `watch` processes, and records to feed them."""

import json
import random
import signal
import socket
import subprocess
import time

from support import ODDFLOW, run

PATIENCE_SECONDS = 120


def wait_for(condition, explain=lambda: ""):
    """Counts looks and not seconds, so that a machine which is suspended for a while fails no test."""
    for _ in range(100 * PATIENCE_SECONDS):
        if result := condition():
            return result
        time.sleep(0.01)
    raise AssertionError(explain())


def readings(count, first=0):
    """JSON lines that depend only on their number. Each thousand has a spike, at 700."""
    for number in range(first, first + count):
        noise = random.Random(number).gauss
        volts = 900 if number % 1000 == 700 else round(noise(230, 3), 2)
        yield json.dumps({"id": number, "volts": volts, "amps": round(noise(5, 0.2), 3)}, separators=(",", ":")) + "\n"


def append(path, lines):
    with path.open("a") as file:
        file.writelines(lines)


def records(path):
    """The whole lines of a JSON Lines file that may be growing."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def line_count(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def unbroken(lines, *arguments):
    """The output of one run that gets all lines at once."""
    return run("watch", "-", *arguments, input="".join(lines)).stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Watcher:
    def __init__(self, folder, name, arguments, options):
        self._log = folder / f".{name}.log"
        with self._log.open("w") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "cwd": folder} | options
            self.process = subprocess.Popen([ODDFLOW, "watch", *map(str, arguments)], stderr=log, **options)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, condition):
        def holds():
            has_ended, result = self.process.poll() is not None, condition()
            assert result or not has_ended, self.log
            return result

        return wait_for(holds, lambda: self.log)

    def wait_for_log(self, text, times=1):
        self.wait_for(lambda: self.log.count(text) >= times)

    def wait_for_lines(self, path, count):
        self.wait_for(lambda: line_count(path) >= count)

    def stop(self, number=signal.SIGTERM, status=0):
        self.process.send_signal(number)
        return self.ended(status)

    def ended(self, status=0):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.log
        assert "Traceback" not in self.log, self.log
        return self.log

    def kill(self):
        return self.stop(signal.SIGKILL, -signal.SIGKILL)


def sensor_readings(count, first=0):
    """Four devices that each report every four seconds."""
    for number, line in enumerate(readings(count, first), first):
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + number))
        yield f'{{"time":"{moment}","device":"pump-{number % 4}",{line[1:]}'


def log_lines(count, first=0):
    for number in range(first, first + count):
        chance, moment = random.Random(number), time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_700_000_000 + number))
        usual = chance.choice(["INFO served request {} in {} ms", "INFO cache hit for item {} after {} tries"])
        message = "ERROR disk failure on volume {} sector {}" if number % 1000 == 700 else usual
        yield f"{moment} {message.format(number, chance.randint(10, 30))}\n"


FEEDS = {
    "tables": ("feed.jsonl", readings, []),
    "sensors": ("feed.jsonl", sensor_readings, ["--key", "device"]),
    "logs": ("feed.log", log_lines, []),
}
"""The file name, the lines and the options for each kind of model."""
