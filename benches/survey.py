#!/usr/bin/env python3
"""Times the rest of the program beside its peers: other shapes and storage, draws and files.

    cargo build --release
    python3 benches/survey.py [SUITE ...]

It needs NumPy, SciPy and pandas. For one thread, set RAYON_NUM_THREADS and OPENBLAS_NUM_THREADS.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import (
    DENSITY,
    MODEL,
    NOISE,
    PROGRAM,
    Array,
    Bench,
    compare,
    compare_iteration,
    main,
    seconds_of,
)
from scipy import io, sparse


def reply_to(*arguments: object) -> dict[str, Any]:
    command = [str(PROGRAM), *map(str, arguments), "--json"]
    reply: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True).stdout)
    return reply


def iteration(matrix: Path, y: Path, count: int = 12) -> float:
    """The seconds of one more GAMP iteration, before it has converged."""
    flags = [*MODEL, "--no-errors", "--solver=gamp", "--tol=0"]

    def best(limit: int) -> float:
        replies = [reply_to("fit", matrix, y, *flags, f"--max-iter={limit}") for _ in range(5)]
        assert replies[0]["iterations"] == limit
        return float(min(reply["solve_seconds"] for reply in replies))

    return (best(2 + count) - best(2)) / count


def observe(matrix: Array | sparse.csr_array, count: int = 1) -> Array:
    rng, (rows, columns) = np.random.default_rng(1), matrix.shape
    signals = rng.standard_normal((columns, count)) * (rng.random((columns, count)) < DENSITY)
    return np.asarray(matrix @ signals + NOISE**0.5 * rng.standard_normal((rows, count)))


def compare_products(title: str, path: Path, matrix: Array | sparse.csr_array) -> None:
    """A whole iteration on the file, beside the two products alone."""
    x, y = np.ones(matrix.shape[1]), path.with_name("y.npy")
    np.save(y, observe(matrix))
    peer = {"A.T @ (A @ x) in f64": lambda: seconds_of(lambda: matrix.T @ (matrix @ x), 10)}
    compare(f"GAMP iteration, {title}", lambda: iteration(path, y), peer, turns=3)


def shapes(folder: Path) -> None:
    for rows, columns in [(500_000, 100), (50_000, 1000), (1000, 50_000), (100, 500_000)]:
        compare_iteration(Bench(folder, rows, columns))


def storage(folder: Path) -> None:
    rng, shape = np.random.default_rng(0), (6000, 9000)
    frequencies = rng.uniform(0.05, 0.5, shape[1])
    for name, entries in [
        ("signs", 2 * rng.integers(2, size=shape) - 1),
        ("genotypes", rng.binomial(2, frequencies, shape)),
    ]:
        doubles = entries.astype(np.float64)
        for kind in ("float64", "int8"):
            np.save(folder / "X.npy", entries.astype(kind))
            compare_products(f"{name} in {kind}", folder / "X.npy", doubles)
    for size, density in [(2000, 0.01), (100_000, 0.0005)]:
        matrix = sparse.random_array(
            (size, 2 * size), density=density, rng=rng, data_sampler=rng.standard_normal
        ).tocsr()
        io.mmwrite(folder / "X.mtx", matrix)
        compare_products(f"sparse {size} x {2 * size}", folder / "X.mtx", matrix)


def compare_together(bench: Bench) -> None:
    np.save(bench.folder / "Y.npy", observe(bench.matrix, 32))
    files = [bench.folder / "C.npy", bench.folder / "Y.npy"]
    each = {"32 together": lambda: reply_to("fit", *files, "--each", *MODEL)["solve_seconds"]}
    compare(f"One right-hand side, {bench.name}", lambda: bench.fit()["solve_seconds"], each, 3)


def together(folder: Path) -> None:
    for rows, columns in [(2000, 4000), (6000, 9000)]:
        compare_together(Bench(folder, rows, columns))


def compare_draws(size: int) -> None:
    def ours() -> float:
        flags = ["simulate", f"--n={size}", "--alpha=0.5", "--max-iter=1", "--solver=gamp"]
        return seconds_of(lambda: reply_to(*flags))

    rng = np.random.default_rng(0)
    peer = {"NumPy's draw alone": lambda: seconds_of(lambda: rng.normal(size=(size // 2, size)))}
    compare(f"Start, draw, theory and one iteration, N = {size}", ours, peer, turns=3)


def compare_reading(title: str, path: Path) -> None:
    flags = ["rademacher", "--class=linear", "--trials=2", f"--matrix={path}"]
    peer = {"pandas.read_csv": lambda: seconds_of(lambda: pd.read_csv(path, header=None))}
    title = f"Reading {path.stat().st_size / 1e6:.0f} MB of {title}"
    compare(title, lambda: seconds_of(lambda: reply_to(*flags)), peer, turns=3)


def plumbing(folder: Path) -> None:
    python = [sys.executable, "-c", "import numpy"]
    compare(
        "Start-up",
        lambda: seconds_of(lambda: reply_to("rademacher", "--class=linear", "--alpha=1"), 10),
        {"Python with NumPy": lambda: seconds_of(lambda: subprocess.check_call(python))},
    )
    for size in (2000, 10_000):
        compare_draws(size)
    rng, path = np.random.default_rng(0), folder / "X.csv"
    np.savetxt(path, rng.standard_normal((100_000, 50)), delimiter=",", fmt="%.17g")
    compare_reading("full-precision numbers", path)
    np.savetxt(path, rng.integers(2, size=(20_000, 1000)), delimiter=",", fmt="%d")
    compare_reading("zeros and ones", path)


if __name__ == "__main__":
    main({suite.__name__: suite for suite in (shapes, storage, together, plumbing)})
