#!/usr/bin/env python3
"""Compares the default fit with scikit-learn's cross-validated models, and checks its error bars.

    cargo build --release
    python3 benches/real_data.py [--repeats 20] [sparse] [coverage] [tall] [TABLE ...]

Each table is split three to one. The peers get standardised columns, and we get them as they are.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import (
    datasets,
    linear_model,
    model_selection,
    pipeline,
    preprocessing,
)

Array = NDArray[np.float64]

PROGRAM = Path(__file__).resolve().parent.parent / "target" / "release" / "onsager"
REGRESSORS: dict[str, Callable[[], Any]] = {
    "LassoCV": lambda: linear_model.LassoCV(cv=5),
    "RidgeCV": lambda: linear_model.RidgeCV(np.logspace(-3, 5, 33)),
    "BayesianRidge": linear_model.BayesianRidge,
}
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "by accuracy": lambda: linear_model.LogisticRegressionCV(scoring="accuracy"),
    "by log-loss": lambda: linear_model.LogisticRegressionCV(scoring="neg_log_loss"),
}


def run(*arguments: str | Path) -> dict[str, Any]:
    done = subprocess.run([PROGRAM, *arguments, "--json"], capture_output=True, text=True)
    # A status of 3 is a solver that stopped short, which the report says.
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return dict(json.loads(done.stdout))


def fit(matrix: Array, y: Array, *flags: str, new_rows: Array | None = None) -> dict[str, Any]:
    """The report of a fit, with that of its predictions for any new rows."""
    with tempfile.TemporaryDirectory() as folder:
        x_file, y_file, model = (Path(folder) / name for name in ["X.npy", "y.npy", "model.json"])
        np.save(x_file, matrix)
        np.save(y_file, y)
        report = run("fit", x_file, y_file, "--out", model, *flags)
        if new_rows is not None:
            np.save(x_file, new_rows)
            report["predictions"] = run("predict", model, x_file)
        return report


def tables() -> dict[str, tuple[Array, Array]]:
    wine, cultivar = datasets.load_wine(return_X_y=True)
    pixels, digit = datasets.load_digits(return_X_y=True)
    plain = {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "cancer": datasets.load_breast_cancer(return_X_y=True),
        "wine-class": (wine, cultivar == 0),
        "wine-alcohol": (wine[:, 1:], wine[:, 0]),
        "digits-parity": (pixels, digit % 2),
        "digits-number": (pixels, digit),
    }
    products = preprocessing.PolynomialFeatures(include_bias=False).fit_transform
    wide = {f"{name}-products": (products(x), y) for name, (x, y) in plain.items()}
    return {name: (x, y.astype(float)) for name, (x, y) in (plain | wide).items()}


def loss(y: Array, predicted: Array, has_classes: bool) -> float:
    if has_classes:
        return float(-np.log(np.maximum(np.where(y == 1, predicted, 1 - predicted), 1e-15)).mean())
    return float(np.mean((y - predicted) ** 2))


def compare(name: str, matrix: Array, y: Array, repeats: int) -> None:
    has_classes = len(set(y)) == 2
    peers = CLASSIFIERS if has_classes else REGRESSORS
    losses, reports = [], []
    for seed in range(repeats):
        x, new_x, known, new_y = model_selection.train_test_split(matrix, y, random_state=seed)
        # The error bars change a probability, but not a mean.
        report = fit(x, known, *([] if has_classes else ["--no-errors"]), new_rows=new_x)
        guesses = [np.array(report["predictions"]["probability" if has_classes else "mean"])]
        for peer in peers.values():
            model = pipeline.make_pipeline(preprocessing.StandardScaler(), peer()).fit(x, known)
            guesses.append(
                model.predict_proba(new_x)[:, 1] if has_classes else model.predict(new_x)
            )
        losses.append([loss(new_y, guess, has_classes) for guess in guesses])
        reports.append([report["converged"], report["solve_seconds"]])
    (ours, *theirs), (converged, seconds) = np.mean(losses, 0), np.mean(reports, 0)
    listed = ", ".join(f"{peer} {own:.4g}" for peer, own in zip(peers, theirs, strict=True))
    print(
        f"{name} {matrix.shape}: {ours:.4g} in {seconds:.2g} s, {converged:.0%} converged; "
        f"{listed}; ratio to the best {ours / min(theirs):.3f}",
        flush=True,
    )


def draw(
    rows: int, columns: int, correlation: float, density: float, noise: float, seed: int
) -> tuple[Array, Array, Array]:
    """A Toeplitz matrix with entries of variance 1 / columns, a signal, and observations."""
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, columns)) / columns**0.5
    for at in range(1, columns if correlation else 0):
        matrix[:, at] = (
            correlation * matrix[:, at - 1] + (1 - correlation**2) ** 0.5 * matrix[:, at]
        )
    signal = rng.standard_normal(columns) * (rng.random(columns) < density)
    return matrix, signal, matrix @ signal + noise**0.5 * rng.standard_normal(rows)


def sparse(repeats: int) -> None:
    truth = ["--prior", "gauss-bernoulli:rho=0.1", "--channel", "gaussian:var=0.0025"]
    errors, seconds = [], []
    for seed in range(repeats):
        matrix, signal, y = draw(2000, 4000, 0.0, 0.1, 0.0025, seed)
        reports = [fit(matrix, y, *flags) for flags in ([], truth)]
        errors.append([np.mean((report["coefficients"] - signal) ** 2) for report in reports])
        seconds.append(reports[0]["solve_seconds"])
    start = time.perf_counter()
    lasso = linear_model.LassoCV(cv=5, n_jobs=2).fit(matrix, y)
    ours, best = np.mean(errors, 0)
    print(
        f"sparse: mse {ours:.4g} in {np.mean(seconds):.2g} s (at most {max(seconds):.2g}), "
        f"{ours / best:.3f} times the true model's; on the last instance, LassoCV "
        f"{np.mean((lasso.coef_ - signal) ** 2):.4g} in {time.perf_counter() - start:.3g} s"
    )


def coverage(repeats: int) -> None:
    for (rows, columns), correlation, density in product(
        [(400, 100), (200, 400)], [0.0, 0.8], [1.0, 0.1]
    ):
        credible, confident, calls = [], [], []
        for seed in range(repeats):
            matrix, signal, y = draw(rows, columns, correlation, density, density / 10, seed)
            report = fit(matrix, y)
            errors = np.abs(report["coefficients"] - signal)
            credible += list(errors < 1.96 * np.array(report["standard_errors"]))
            lower, upper = np.array(report["confidence_intervals"]).T
            confident += list(((lower < signal) & (signal < upper))[signal != 0])
            is_called = np.array(report["inclusion_probabilities"]) > 0.9
            calls += list((report["coefficients"] * signal > 0)[is_called])
        print(
            f"coverage {rows} x {columns}, correlation {correlation}, density {density}: "
            f"credible {np.mean(credible):.1%}, confidence {np.mean(confident):.1%}, "
            f"right calls {sum(calls)} of {len(calls)}"
        )


def tall(_repeats: int) -> None:
    for rows in [100_000, 1_000_000]:
        matrix, _, y = draw(rows, 20, 0.8, 0.5, 0.5, 0)
        for kind, target in [("regression", y), ("labels", np.sign(y))]:
            report = fit(matrix, target)
            print(f"tall {rows} x 20, {kind}: {report['solve_seconds']:.2g} s")


def main() -> None:
    warnings.simplefilter("ignore")
    real, suites = tables(), {"sparse": sparse, "coverage": coverage, "tall": tall}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("names", nargs="*", help=", ".join([*suites, *real]))
    arguments = parser.parse_args()
    for name in arguments.names or [*suites, *real]:
        if name in suites:
            suites[name](arguments.repeats)
        elif name in real:
            compare(name, *real[name], arguments.repeats)
        else:
            parser.error(f"there is no suite or table {name!r}")


if __name__ == "__main__":
    main()
