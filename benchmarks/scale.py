"""More workers, and files that are ten times the memory that the process may have."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import ODDFLOW, Bench, main, print_table
from tables import numbers

_CAP_MEGABYTES = 400
_PIECE_ROWS = 1_000_000


def huge(bench: Bench, suffix: str) -> tuple[Path, int]:
    """Return a file of ten times the cap, and its rows. As Parquet it is one row group."""
    piece = numbers(bench, _PIECE_ROWS, 12, suffix)
    copies = bench.size(10 * _CAP_MEGABYTES * 10**6 // piece.stat().st_size + 1)

    def make(path: Path) -> None:
        if suffix == "parquet":
            table = pa.concat_tables([pq.read_table(piece)] * copies)
            pq.write_table(table, path, row_group_size=len(table), use_dictionary=False)
            assert pq.read_metadata(path).num_row_groups == 1
        else:
            header, body = piece.read_bytes().split(b"\n", 1)
            with path.open("wb") as file:
                file.writelines([header + b"\n", *[body] * copies])

    return bench.input(f"huge-{copies}.{suffix}", make), copies * _PIECE_ROWS


def run(bench: Bench) -> None:
    for written, copies, options in (("all records", 32, []), ("only anomalies", 64, ["--only-anomalies"])):
        if bench.wants(case := f"Cluster, writing {written}"):
            files = [numbers(bench, 4 * _PIECE_ROWS)] * bench.size(copies)
            score = [ODDFLOW, "score", *options, "-o", bench.folder / "parts.parquet", "--workers"]
            bench.time([*score, "1", numbers(bench, 1000)], 1)  # Compiles kernels.
            rows = len(files) * 4 * _PIECE_ROWS
            bench.compare(case, {f"--workers {count}": ([*score, count, *files], rows) for count in "21"})

    if bench.wants(case := f"Under a memory cap of {_CAP_MEGABYTES} MB"):
        results = []
        for suffix in ("csv", "parquet"):
            source, rows = huge(bench, suffix)
            target = bench.folder / f"out.{suffix}"
            bench.time([ODDFLOW, "score", numbers(bench, 1000, 12, suffix), "-o", target], 1)
            timing = bench.time(["prlimit", f"--data={_CAP_MEGABYTES * 10**6}", ODDFLOW, "score", source, "-o", target])
            figures = f"{source.stat().st_size / 1e6:,.0f}", f"{rows:,}"
            results.append((suffix, *figures, f"{timing.peak_megabytes:.0f}"))
        print_table(case, ("Format", "MB", "Records", "Peak MB"), results)


if __name__ == "__main__":
    main(run)
