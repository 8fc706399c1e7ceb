#!/usr/bin/env python3
"""Times penalised fits beside scikit-learn, skglm and celer, at equal accuracy.

    cargo build --release
    python3 benches/penalised.py [SUITE ...]

Each peer gets the memory order that it prefers, a warm-up, and the loosest of its tolerances that
reaches the accuracy. Ours is `solve_seconds` on a row-major file, which includes checking every
entry. Each time is the best of a few runs, and a fit of under 10 ms is warmed up too.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import celer
import numpy as np
import skglm
from numpy.typing import NDArray
from sklearn import datasets, linear_model, preprocessing, svm

Array = NDArray[np.float64]
Peer = Callable[[float], Any]

PROGRAM = Path(__file__).resolve().parent.parent / "target" / "release" / "onsager"
ACCURACY = 1e-6
TOLERANCES = [10 ** (-half / 2) for half in range(2, 25)]
# A peer that takes this many seconds without reaching the accuracy is timed no further.
PATIENCE = 20.0


@dataclass
class Case:
    name: str
    matrix: Array
    y: Array
    loss: str
    penalty: str
    strength: float

    def losses(self, z: Array) -> Array:
        if self.loss == "square":
            return (self.y - z) ** 2 / 2
        if self.loss == "logistic":
            return np.logaddexp(0, -self.y * z)
        return np.maximum(0, 1 - self.y * z)

    def objective(self, x: Array) -> float:
        size = np.abs(x).sum() if self.penalty == "l1" else x @ x / 2
        return float(self.losses(self.matrix @ x).sum() + self.strength * size)

    def error(self, x: Array, least: float) -> float:
        """The lasso's duality gap, or else the excess over the least objective."""
        if self.loss == "square":
            dual = self.y - self.matrix @ x
            dual *= min(1.0, self.strength / np.abs(self.matrix.T @ dual).max())
            least = float(dual @ self.y - dual @ dual / 2)
        return (self.objective(x) - least) / float(self.losses(0 * self.y).sum())

    def peers(self) -> dict[str, tuple[Peer, str]]:
        """Each peer as a function of its tolerance, with its memory order."""
        alpha, inverse = self.strength / len(self.y), 1 / self.strength
        plain: dict[str, Any] = {"fit_intercept": False, "max_iter": 100_000}
        if self.loss == "hinge":
            return {
                "LinearSVC": (lambda t: svm.LinearSVC(loss="hinge", C=inverse, tol=t, **plain), "C")
            }
        if self.loss == "square":
            is_tall = len(self.y) > 10 * self.matrix.shape[1]
            lean: dict[str, Any] = {"copy_X": False, "precompute": is_tall, **plain}
            return {
                "scikit-learn": (lambda t: linear_model.Lasso(alpha, tol=t, **lean), "F"),
                "skglm": (lambda t: skglm.Lasso(alpha, tol=t * alpha, **plain), "F"),
                "celer": (lambda t: celer.Lasso(alpha, tol=t, fit_intercept=False), "F"),
            }

        def logistic(solver: str) -> tuple[Peer, str]:
            kind: dict[str, Any] = {"l1_ratio": float(self.penalty == "l1"), "solver": solver}
            return lambda t: linear_model.LogisticRegression(C=inverse, tol=t, **kind, **plain), "C"

        if self.penalty == "l2":
            return {solver: logistic(solver) for solver in ("lbfgs", "newton-cg", "liblinear")}
        return {
            "liblinear": logistic("liblinear"),
            "skglm": (lambda t: skglm.SparseLogisticRegression(alpha, tol=t * alpha, **plain), "F"),
        }


def arguments(case: Case, folder: Path, tolerance: float) -> list[str]:
    model = ["--loss", case.loss, "--penalty", f"{case.penalty}:lambda={case.strength!r}"]
    flags = ["--no-intercept", "--no-errors", f"--tol={tolerance}"]
    return ["fit", str(folder / "X.npy"), str(folder / "y.npy"), *model, *flags]


def ours(case: Case, folder: Path, tolerance: float = ACCURACY) -> dict[str, Any]:
    command = [str(PROGRAM), "--json", *arguments(case, folder, tolerance)]
    reply: dict[str, Any] = json.loads(subprocess.check_output(command))
    return reply


def warm_seconds(case: Case, folder: Path) -> float:
    """Our best time on one thread in a process that has fitted before, as the peers' have."""
    grid = folder / "grid.csv"
    grid.unlink(missing_ok=True)
    sweep = ["--threads=1", "sweep", "--vary=max-iter=2000:2003:4", f"--out={grid}", "--"]
    subprocess.check_output([str(PROGRAM), *sweep, *arguments(case, folder, ACCURACY)])
    with grid.open() as lines:
        rows = csv.DictReader(line for line in lines if not line.startswith("#"))
        return min(float(row["solve_seconds"]) for row in rows)


def peer_seconds(case: Case, peer: Peer, order: str, least: float, rival: float) -> float:
    """The time at the loosest tolerance that is accurate, or a lower bound once it is hopeless."""
    matrix = np.asfortranarray(case.matrix) if order == "F" else case.matrix
    peer(0.1).fit(matrix, case.y)

    def run(tolerance: float) -> tuple[float, float]:
        model, start = peer(tolerance), time.perf_counter()
        model.fit(matrix, case.y)
        return time.perf_counter() - start, case.error(model.coef_.ravel(), least)

    # The lasso's peers stop on measures close to the gap.
    for tolerance in TOLERANCES[7 if case.loss == "square" else 0 :]:
        seconds, error = run(tolerance)
        if error <= ACCURACY:
            return min([seconds] + [run(tolerance)[0] for _ in range(2 if seconds < 2 else 0)])
        if seconds > min(PATIENCE, 2 * rival):
            break
    return seconds


def compare(case: Case, folder: Path) -> float:
    np.save(folder / "X.npy", np.ascontiguousarray(case.matrix))
    np.save(folder / "y.npy", case.y)
    least = ours(case, folder, 1e-9)["objective"]
    times: dict[str, float] = {}
    for name, (peer, order) in case.peers().items():
        times[name] = peer_seconds(case, peer, order, least, min(times.values(), default=np.inf))
    # The peers' threads spin for a while after their work.
    time.sleep(0.3)
    best = min((ours(case, folder) for _ in range(3)), key=lambda reply: reply["solve_seconds"])
    assert case.objective(np.array(best["coefficients"])) - least <= ACCURACY * case.objective(
        np.zeros(case.matrix.shape[1])
    )
    if best["solve_seconds"] < 0.01:
        best["solve_seconds"] = min(best["solve_seconds"], warm_seconds(case, folder))
    fastest = min(times, key=lambda name: times[name])
    ratio = times[fastest] / float(best["solve_seconds"])
    print(
        f"{case.name:<46}{1e3 * best['solve_seconds']:>9.2f} ms  {best['solver']:<19}"
        f"{1e3 * times[fastest]:>10.2f} ms  {fastest:<13}{ratio:>6.1f}x",
        flush=True,
    )
    return ratio


def design(rows: int, columns: int, correlation: float = 0.0) -> tuple[Array, Array]:
    """A Toeplitz design, and noisy projections of a signal that is one tenth non-zero."""
    rng = np.random.default_rng(1)
    lines = rng.standard_normal((columns, rows)) / columns**0.5
    for at in range(1, columns if correlation else 0):
        lines[at] = correlation * lines[at - 1] + (1 - correlation**2) ** 0.5 * lines[at]
    signal = rng.standard_normal(columns) * (rng.random(columns) < 0.1)
    return np.ascontiguousarray(lines.T), signal @ lines + 0.05 * rng.standard_normal(rows)


def sparse_fits(name: str, matrix: Array, y: Array, shares: list[float]) -> Iterator[Case]:
    loss = "logistic" if set(np.unique(y)) == {-1, 1} else "square"
    largest = float(np.abs(matrix.T @ y).max()) / (2 if loss == "logistic" else 1)
    for share in shares:
        yield Case(f"{name}, {loss}, {share:.1%}", matrix, y, loss, "l1", share * largest)


def lasso() -> Iterator[Case]:
    for rows, columns in [(2000, 4000), (3000, 7000), (5000, 10000)]:
        yield from sparse_fits(f"{rows} x {columns}", *design(rows, columns), [0.05, 0.02, 0.005])


def classifiers() -> Iterator[Case]:
    matrix, z = design(6000, 2000)
    for loss in ("logistic", "hinge"):
        for strength in (1.0, 0.1):
            yield Case(
                f"6000 x 2000, {loss}, l2 {strength}", matrix, np.sign(z), loss, "l2", strength
            )


def correlated() -> Iterator[Case]:
    yield from sparse_fits("2000 x 4000", *design(2000, 4000), [0.5, 0.2])
    matrix, z = design(2000, 4000, 0.9)
    yield from sparse_fits("Toeplitz 2000 x 4000", matrix, z, [0.5, 0.05, 0.02, 0.005])
    yield from sparse_fits("Toeplitz 2000 x 4000", matrix, np.sign(z), [0.2, 0.02])
    matrix, z = design(6000, 2000, 0.9)
    for loss in ("logistic", "hinge"):
        yield Case(f"Toeplitz 6000 x 2000, {loss}, l2 1", matrix, np.sign(z), loss, "l2", 1.0)


def real() -> Iterator[Case]:
    for name in ("diabetes", "breast_cancer", "digits"):
        table, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        y = y - y.mean() if name == "diabetes" else np.where(y % 2, 1.0, -1.0)
        pairs = preprocessing.PolynomialFeatures(include_bias=False).fit_transform(table)
        for label, columns in [(name, table), (f"{name} pairs", pairs)]:
            matrix = preprocessing.scale(columns)
            yield from sparse_fits(label, matrix, y, [0.05, 0.005])
            if name != "diabetes":
                yield Case(f"{label}, logistic, l2 1", matrix, y, "logistic", "l2", 1.0)


def tuned_ridges(folder: Path) -> None:
    """The search for a ridge's strength, beside RidgeCV on as many strengths."""
    for rows, columns in [(500, 100), (3000, 900), (700, 3000), (2000, 4000), (30_000, 300)]:
        matrix, y = design(rows, columns, 0.9)
        np.save(folder / "X.npy", matrix)
        np.save(folder / "y.npy", y)
        peer, seconds = linear_model.RidgeCV(np.logspace(-3, 3, 31)), []
        for _ in range(3):
            start = time.perf_counter()
            peer.fit(matrix, y)
            seconds.append(time.perf_counter() - start)
        time.sleep(0.3)
        files, model = [folder / "X.npy", folder / "y.npy"], ["--loss=square", "--penalty=l2"]
        command = [str(part) for part in (PROGRAM, "fit", *files, *model, "--json", "--no-errors")]
        own = min(json.loads(subprocess.check_output(command))["solve_seconds"] for _ in range(3))
        print(f"{rows} x {columns}: {1e3 * own:.1f} ms, {min(seconds) / own:.1f}x RidgeCV")


SUITES = {suite.__name__: suite for suite in (lasso, classifiers, correlated, real)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=[*SUITES, "tuning"])
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().suites or [*SUITES, "tuning"]:
            if name == "tuning":
                tuned_ridges(Path(folder))
                continue
            ratios = [compare(case, Path(folder)) for case in SUITES[name]()]
            print(f"{name}: {np.exp(np.mean(np.log(ratios))):.1f}x in geometric mean\n")


if __name__ == "__main__":
    main()
