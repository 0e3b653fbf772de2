"""A log file under a rotator, and the simple model to check against: every line that was written, in order."""

import gzip
import shutil


class RotatedLog:
    def __init__(self, path, lines, random, header=""):
        self.path, self._lines, self._random, self._header = path, iter(lines), random, header
        self.written = []
        self._generations = 0
        self._rest_of_line = ""
        path.write_text(header)

    def write(self, count, *, may_stop_within_a_line=False):
        lines = [next(self._lines) for _ in range(count)]
        self.written += lines
        text = self._rest_of_line + "".join(lines)
        cut = len(text) - (self._random.randrange(len(lines[-1])) if may_stop_within_a_line else 0)
        with self.path.open("a") as file:
            file.write(text[:cut])
        self._rest_of_line = text[cut:]

    def rotate(self, how):
        if self._rest_of_line:
            self.write(1)
        if how == "delete":
            self.path.unlink()
        else:
            self._shift()
            (shutil.copyfile if how == "copy" else shutil.move)(self.path, self._old(1))
        self.path.write_text(self._header)

    def compress(self):
        """The oldest plain generation, as `gzip` does it."""
        plain = [self._old(number) for number in range(self._generations, 0, -1) if self._old(number).exists()]
        for path in plain[:1]:
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
            path.unlink()

    def _old(self, number, suffix=""):
        return self.path.with_name(f"{self.path.name}.{number}{suffix}")

    def _shift(self):
        for number in range(self._generations, 0, -1):
            for suffix in ("", ".gz"):
                if self._old(number, suffix).exists():
                    self._old(number, suffix).rename(self._old(number + 1, suffix))
        self._generations += 1
