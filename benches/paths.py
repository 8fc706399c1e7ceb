#!/usr/bin/env python3
"""Times regularisation paths and tuned fits beside glmnet, and a tuned ridge beside scikit-learn.

    cargo build --release
    python3 benches/paths.py [SUITE ...] [--only WORD] [--stretch ROWS COLUMNS]

It needs SciPy, scikit-learn, and R with glmnet. Both sides solve glmnet's own grid: 100 strengths,
down to a hundredth of the first for a wide matrix, and to a ten-thousandth for a tall one. glmnet
is timed at its default threshold, and at the loosest that brings every objective within 1e-6 of
the least, or every duality gap below that. We too get the loosest tolerance that does so. Neither
time includes reading the files.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray
from scipy.special import entr, expit
from sklearn.linear_model import LogisticRegressionCV

Array = NDArray[np.float64]
# A NumPy array, or one of SciPy's sparse matrices.
Matrix: TypeAlias = Any

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parent / "target" / "release" / "onsager"
ACCURACY = 1e-6
# Once glmnet takes this many times as long as we do, it is timed no further.
HOPELESS = 3


@dataclass
class Case:
    name: str
    matrix: Matrix
    y: Array
    loss: str
    folder: Path

    def save(self) -> None:
        for file in self.folder.iterdir():
            file.unlink()
        np.save(self.folder / "y.npy", self.y)
        self.y.tofile(self.folder / "y")
        if isinstance(self.matrix, np.ndarray):
            np.save(self.folder / "X.npy", self.matrix)
            self.matrix.T.tofile(self.folder / "values")
            return
        entries = self.matrix.tocoo()
        scipy.io.mmwrite(self.folder / "X.mtx", entries)
        parts = {"rows": entries.row, "columns": entries.col, "values": entries.data}
        for name, values in parts.items():
            values.astype(float).tofile(self.folder / name)

    def ours(self, *flags: str) -> dict[str, Any]:
        """The reply of the quickest of a few runs."""
        files = [str(next(self.folder.glob("X.*"))), str(self.folder / "y.npy")]
        command = [str(PROGRAM), "fit", *files, "--json", "--no-errors", "--loss", self.loss]
        replies = [json.loads(subprocess.check_output([*command, *flags])) for _ in range(2)]
        best: dict[str, Any] = min(replies, key=lambda reply: reply["solve_seconds"])
        return best

    def glmnet(self, *words: str) -> tuple[float, Array]:
        """Its seconds, and a row of the intercept and coefficients for each strength."""
        plain = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        family = "gaussian" if self.loss == "square" else "binomial"
        script = [str(HERE / "glmnet_path.R"), str(self.folder), *map(str, self.matrix.shape)]
        seconds = subprocess.check_output(["Rscript", *script, family, *words], env=plain)
        found = np.fromfile(self.folder / "found")
        return float(seconds), found.reshape(-1, self.matrix.shape[1] + 1)

    def losses(self, z: Array) -> Array:
        return (self.y - z) ** 2 / 2 if self.loss == "square" else np.logaddexp(0, -self.y * z)

    def bounds(self, found: Array, strengths: Array) -> tuple[Array, Array]:
        """The objective at each row of `found`, and a bound on its least from the dual."""
        z = (self.matrix @ found[:, 1:].T + found[:, 0]).T
        dual = self.y - z if self.loss == "square" else self.y * expit(-self.y * z)
        dual *= np.minimum(1, strengths / np.abs(self.matrix.T @ dual.T).max(0))[:, None]
        if self.loss == "square":
            least = dual * self.y - dual**2 / 2
        else:
            least = entr(abs(dual)) + entr(1 - abs(dual))
        return self.losses(z).sum(1) + strengths * np.abs(found[:, 1:]).sum(1), least.sum(1)


def dense(rng: np.random.Generator, rows: int, columns: int, correlation: float) -> Array:
    lines = rng.standard_normal((columns, rows))
    for at in range(1, columns):
        lines[at] = correlation * lines[at - 1] + (1 - correlation**2) ** 0.5 * lines[at]
    return np.ascontiguousarray(lines.T)


def sparse(rng: np.random.Generator, rows: int, columns: int, share: float, kept: float) -> Matrix:
    """A share of non-zeros, of which each column keeps some from the one before."""
    matrix, line = scipy.sparse.lil_matrix((columns, rows)), np.zeros(rows)
    for at in range(columns):
        fresh = rng.standard_normal(rows) * (rng.random(rows) < share)
        matrix[at] = line = np.where(rng.random(rows) < (kept if at else 0), line, fresh)
    return matrix.T.tocsr()


def cases(folder: Path, seed: int, stretch: list[float]) -> Iterator[Case]:
    """Numbers and labels from 50 effects."""
    rng = np.random.default_rng(seed)
    matrices: dict[str, Matrix] = {}

    def sized(rows: int, columns: int) -> tuple[int, int]:
        return round(rows * stretch[0]), round(columns * stretch[1])

    for kind, strong in [("independent", 0.0), ("correlated", 0.9)]:
        for shape in [sized(200, 1000), sized(1000, 4000), sized(10_000, 400), sized(100_000, 60)]:
            matrices[f"dense {shape}, {kind}"] = dense(rng, *shape, strong)
        for shape, share in [(sized(3000, 10_000), 0.005), (sized(20_000, 2000), 0.01)]:
            matrices[f"sparse {shape}, {kind}"] = sparse(rng, *shape, share, strong)
    for name, matrix in matrices.items():
        rows, columns = matrix.shape
        z = matrix @ (rng.standard_normal(columns) * (rng.permutation(columns) < 50))
        z /= z.std()
        yield Case(name, matrix, z + 0.5 * rng.standard_normal(rows), "square", folder)
        yield Case(name, matrix, np.sign(3 * z + rng.logistic(size=rows)), "logistic", folder)


def own_path(case: Case, tolerance: float) -> tuple[float, Array, Array]:
    """Our seconds, the strengths, and the objective at each."""
    share = 1e-2 if case.matrix.shape[0] < case.matrix.shape[1] else 1e-4
    flags = ["--path", f"--path-ratio={share}", f"--tol={tolerance}"]
    reply = case.ours("--penalty=l1:lambda=1e9", *flags)
    strengths = np.array([at["lambda"] for at in reply["path"]])
    points = np.array([np.r_[at["intercept"], at["coefficients"]] for at in reply["path"]])
    return reply["solve_seconds"], strengths, case.bounds(points, strengths)[0]


def path(case: Case) -> str:
    certified, strengths, objectives = own_path(case, ACCURACY)
    allowed, close = ACCURACY * objectives[0], certified
    for tolerance in [1e-3, 1e-4, 1e-5]:
        seconds, _, rough = own_path(case, tolerance)
        if max(rough - objectives) <= allowed:
            close = seconds
            break
    own = {"default": certified, "objective": close, "gap": certified}
    (strengths / len(case.y)).tofile(case.folder / "lambda")
    ratios: dict[str, str] = {}
    for digits in range(7, 17):
        seconds, found = case.glmnet(f"1e-{digits}")
        upper, lower = case.bounds(found, strengths)
        errors = {"default": 0, "objective": max(upper - objectives), "gap": max(upper - lower)}
        for name, error in errors.items():
            if error <= allowed:
                ratios.setdefault(name, f"{seconds / own[name]:.1f}x")
            elif seconds > HOPELESS * own[name] or digits == 16:
                ratios.setdefault(name, f"over {seconds / own[name]:.1f}x")
        if len(ratios) == len(errors):
            break
    return f"{certified:.3f} s; " + ", ".join(f"{name} {ratio}" for name, ratio in ratios.items())


def tuned(case: Case) -> str:
    reply, (seconds, found) = case.ours("--penalty=l1"), case.glmnet("cv", "1")
    own, counts = (
        reply["solve_seconds"],
        map(np.count_nonzero, [reply["coefficients"], found[0, 1:]]),
    )
    return (
        f"{own:.3f} s, {seconds / own:.1f}x cv.glmnet; non-zero: {' and '.join(map(str, counts))}"
    )


def text(folder: Path, seed: int) -> None:
    """Ridge logistic regression on 20,000 texts of 90 words, drawn by Zipf's law from 50,000."""
    rng, (rows, length, words) = np.random.default_rng(seed), (20_000, 90, 50_000)
    chances = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, 2 * rows * length, p=chances / chances.sum())
    places = (np.arange(len(drawn)) // length, drawn)
    matrix = scipy.sparse.csr_matrix((np.ones(len(drawn)), places), shape=(2 * rows, words))
    z = matrix @ (0.3 * rng.standard_normal(words))
    y = np.sign(z - np.median(z) + rng.logistic(size=2 * rows))
    case, fresh = (
        Case("", matrix[part], y[part], "logistic", folder)
        for part in np.split(np.arange(2 * rows), 2)
    )
    case.save()
    start = time.perf_counter()
    peer = LogisticRegressionCV(scoring="neg_log_loss").fit(case.matrix, case.y)
    seconds = time.perf_counter() - start
    theirs = fresh.losses(peer.decision_function(fresh.matrix)).mean()
    for flag in ["--no-standardise", "--standardise"]:
        reply = case.ours("--penalty=l2", flag)
        own = reply["solve_seconds"]
        loss = fresh.losses(fresh.matrix @ reply["coefficients"] + reply["intercept"]).mean()
        print(
            f"text, {flag}: {own:.2f} s, {seconds / own:.1f}x LogisticRegressionCV; "
            f"log-loss on new rows {loss:.4f} against {theirs:.4f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="path|tuned|text")
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stretch", type=float, nargs=2, default=[1, 1], help="scale the shapes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for suite in arguments.suites or ["path", "tuned", "text"]:
            if suite == "text":
                text(Path(folder), arguments.seed)
                continue
            for case in cases(Path(folder), arguments.seed, arguments.stretch):
                if arguments.only in (name := f"{case.name}, {case.loss}"):
                    case.save()
                    print(f"{name}: {({'path': path, 'tuned': tuned})[suite](case)}", flush=True)


if __name__ == "__main__":
    main()
