#!/usr/bin/env python3
"""Times onsager beside its peers, on the same files and in the same run.

    cargo build --release
    python3 benches/peers.py [SUITE ...]

It needs NumPy, and writes only to a temporary folder. The two sides take turns, and each
figure is the median over the turns, since the speed of a shared machine drifts.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Timer = Callable[[], float]

PROGRAM = Path(__file__).resolve().parent.parent / "target" / "release" / "onsager"
DENSITY, NOISE = 0.1, 0.0025
MODEL = ["--prior", f"gauss-bernoulli:rho={DENSITY}", "--channel", f"gaussian:var={NOISE}"]


class Bench:
    """A compressed-sensing problem, in memory and as files."""

    def __init__(self, folder: Path, rows: int, columns: int, kind: str = "float64") -> None:
        rng = np.random.default_rng(0)
        self.name = f"{rows} x {columns} {kind}"
        self.matrix: Array = (rng.standard_normal((rows, columns)) / columns**0.5).astype(kind)
        signal = rng.standard_normal(columns) * (rng.random(columns) < DENSITY)
        self.signal: Array = signal.astype(kind)
        self.y: Array = self.matrix @ self.signal + NOISE**0.5 * rng.standard_normal(rows)
        self.row_power = float(np.vdot(self.matrix, self.matrix)) / rows
        self.folder = folder
        np.save(folder / "C.npy", self.matrix)
        np.save(folder / "F.npy", np.asfortranarray(self.matrix))
        np.save(folder / "y.npy", self.y)

    def fit(self, *flags: str, order: str = "C") -> dict[str, Any]:
        files = [str(self.folder / f"{order}.npy"), str(self.folder / "y.npy")]
        command = [str(PROGRAM), "fit", *files, *MODEL, "--no-errors", "--json", *flags]
        # The peer's threads spin for a while after their work.
        time.sleep(0.3)
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode not in (0, 3):
            raise RuntimeError(run.stderr)
        reply: dict[str, Any] = json.loads(run.stdout)
        return reply

    def repeats(self) -> int:
        return int(np.clip(2e9 / self.matrix.size, 40, 5000))

    def gamp_iteration(self, order: str = "C") -> float:
        """The seconds of one more iteration, which leaves out the set-up."""
        few, many = 2, 2 + self.repeats()
        seconds = [
            self.fit("--solver=gamp", "--tol=0", f"--max-iter={count}", order=order)[
                "solve_seconds"
            ]
            for count in (few, many)
        ]
        return float(seconds[1] - seconds[0]) / (many - few)

    def numpy_gamp(self, iterations: int) -> Array:
        """The same iteration, as it is usually written."""
        matrix, y = self.matrix, self.y
        rows, columns = matrix.shape
        estimate, scores, variance = np.zeros(columns), np.zeros(rows), DENSITY
        for _ in range(iterations):
            variance *= self.row_power
            scores = (y - matrix @ estimate + variance * scores) / (NOISE + variance)
            noise = (NOISE + variance) * columns / (rows * self.row_power)
            field = estimate + noise * (matrix.T @ scores)
            odds = (1 - DENSITY) / DENSITY * np.sqrt((1 + noise) / noise)
            included = 1 / (1 + odds * np.exp(-(field**2) / (2 * noise * (1 + noise))))
            slab = field / (1 + noise)
            estimate = included * slab
            variance = float(np.mean(included * (noise / (1 + noise) + slab**2) - estimate**2))
        return estimate


def seconds_of(job: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        job()
    return (time.perf_counter() - start) / repeats


def compare(title: str, ours: Timer, peers: dict[str, Timer], turns: int = 5) -> None:
    """Prints our time, and each peer's with its ratio to ours."""
    samples = [[timer() for timer in (ours, *peers.values())] for _ in range(turns)]
    print(f"{title}: {1e3 * statistics.median(turn[0] for turn in samples):.4g} ms")
    for place, name in enumerate(peers, start=1):
        seconds = statistics.median(turn[place] for turn in samples)
        ratio = statistics.median(turn[place] / turn[0] for turn in samples)
        print(f"    {name:<34}{1e3 * seconds:>10.4g} ms {ratio:>7.2f} x ours", flush=True)


def compare_iteration(bench: Bench) -> None:
    matrix, x, repeats = bench.matrix, bench.signal, bench.repeats()
    peers: dict[str, Timer] = {
        "ours, column-major": lambda: bench.gamp_iteration("F"),
        "NumPy A @ x (one read)": lambda: seconds_of(lambda: matrix @ x, repeats),
        "NumPy A.T @ (A @ x)": lambda: seconds_of(lambda: matrix.T @ (matrix @ x), repeats),
    }
    if matrix.dtype == np.float64:
        ours = np.array(bench.fit()["coefficients"])
        # On the smallest problem, the undamped peer oscillates.
        assert ours.size < 1000 or np.abs(ours - bench.numpy_gamp(60)).max() < 1e-4
        peers["NumPy GAMP iteration"] = lambda: (
            seconds_of(lambda: bench.numpy_gamp(repeats)) / repeats
        )
    compare(f"GAMP iteration, {bench.name}", bench.gamp_iteration, peers)


def gamp(folder: Path) -> None:
    for rows, columns in [(100, 200), (1024, 2048), (5008, 10_000), (7001, 9003)]:
        for kind in ["float64", "float32"][: 1 if rows == 100 else 2]:
            compare_iteration(Bench(folder, rows, columns, kind))


def compare_vamp(bench: Bench) -> None:
    matrix = bench.matrix

    def solve(*flags: str) -> float:
        return float(bench.fit("--solver=vamp", *flags)["solve_seconds"])

    assert bench.fit("--solver=vamp")["converged"]
    eigh = {"NumPy eigh(A @ A.T)": lambda: seconds_of(lambda: np.linalg.eigh(matrix @ matrix.T))}
    compare(f"VAMP's set-up and one iteration, {bench.name}", lambda: solve("--max-iter=1"), eigh)
    svd = {"NumPy thin SVD": lambda: seconds_of(lambda: np.linalg.svd(matrix, full_matrices=False))}
    compare(f"VAMP's whole solve, {bench.name}", solve, svd, turns=3)


def vamp(folder: Path) -> None:
    for rows, columns in [(500, 1100), (2000, 4000), (2900, 4300)]:
        compare_vamp(Bench(folder, rows, columns))


def main(suites: dict[str, Callable[[Path], None]]) -> None:
    parser = argparse.ArgumentParser(description="Times onsager beside its peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    names = parser.parse_args().suites or list(suites)
    if unknown := set(names) - set(suites):
        parser.error(f"no suite is named {unknown.pop()}; choose from {', '.join(suites)}")
    if not PROGRAM.exists():
        parser.error("build the program first, with: cargo build --release")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            suites[name](Path(folder))


if __name__ == "__main__":
    main({"gamp": gamp, "vamp": vamp})
