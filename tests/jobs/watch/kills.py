"""Kills `watch` at random moments while its input grows and rotates. The benchmark runs the same at length."""

import random
import time

from jobs.watch.rotation import RotatedLog
from jobs.watch.watching import line_count


def kill_and_rotate(start, log_path, output, lines, kills, seed):
    """Return the lines that were written, once all of them are in the output. `start` begins a watcher."""
    chance = random.Random(seed)
    log = RotatedLog(log_path, lines, chance)
    log.write(50)

    def stir(watcher):
        step = chance.choice(["write"] * 12 + ["rename", "copy", "compress", "delete"])
        if step == "write":
            log.write(chance.choice([1, 5, 50, 300]), may_stop_within_a_line=True)
        elif step == "compress":
            log.compress()
        elif step != "delete":
            log.rotate(step)
        elif watcher:  # What is deleted must have been read, though no checkpoint need hold it.
            log.write(1)
            watcher.wait_for_lines(output, len(log.written))
            log.rotate(step)

    for number in range(kills):
        watcher, before = start(), line_count(output)
        if number and chance.random() < 0.2:  # While it starts, or replays its journal.
            time.sleep(chance.random())
        else:
            log.write(2)
            watcher.wait_for_lines(output, before + 1)
            for _ in range(chance.randrange(20)):
                stir(watcher)
                time.sleep(chance.random() * 0.02)
        watcher.kill()
        for _ in range(chance.randrange(6)):
            stir(None)
    log.write(1)
    watcher = start()
    watcher.wait_for_lines(output, len(log.written))
    watcher.stop()
    return log.written
