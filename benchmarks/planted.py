"""Four graph and distance detectors on planted outliers of three kinds."""

import numpy as np
from harness import Bench, main, print_table

from oddflow.detectors.catalogue import build_detector

COMPARED = ("center-proximity", "db-outlier", "lof", "rwr")
OUTLIERS = ("beside the dense cluster", "beside the sparse cluster", "in the tiny cluster")
SEEDS = 20


def planted(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (2, rows) and each row's kind. The outer tenth of a cluster's radius is its fringe."""
    random = np.random.default_rng(seed)

    def around(centre: complex, radii: np.ndarray) -> np.ndarray:
        turns = random.random() + random.permutation(len(radii)) / len(radii)
        return centre + radii * np.exp(2j * np.pi * turns)

    dense, sparse = np.sqrt(random.random(300)), np.sqrt(random.random(150))
    clusters = np.append(around(0, dense), around(20, 6 * sparse))
    outliers = around(0, np.full(4, 3)), around(20, np.full(4, 12)), around(5 + 16j, 0.2 * random.random(6))
    points = np.concatenate([clusters, *outliers])
    kinds = np.append(np.where(np.append(dense, sparse) < 0.9, "core", "fringe"), np.repeat(OUTLIERS, [4, 4, 6]))
    return np.array([points.real, points.imag], np.float32), kinds


def shares_found(name: str, seeds: int = SEEDS) -> dict[str, float]:
    """Return the share of each kind of outlier that scores above every row of both clusters, fringe included."""
    found: dict[str, list[bool]] = {kind: [] for kind in OUTLIERS}
    for seed in range(seeds):
        (rows, kinds), detector = planted(seed), build_detector(name, {})
        detector.learn(rows, np.random.default_rng(0))
        scores = detector.score(rows)
        for kind in OUTLIERS:
            found[kind].extend(scores[kinds == kind] > scores[~np.isin(kinds, OUTLIERS)].max())
    return {kind: float(np.mean(flags)) for kind, flags in found.items()}


def run(bench: Bench) -> None:
    if bench.wants("planted outliers"):
        rows = [(name, *(f"{share:.0%}" for share in shares_found(name).values())) for name in COMPARED]
        print_table("Planted outliers that outrank every clustered row", ("Detector", *OUTLIERS), rows)


if __name__ == "__main__":
    main(run)
