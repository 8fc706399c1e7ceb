#!/usr/bin/env python3
"""Times the default fit, with its error bars and sets, beside R's five-fold cv.glmnet.

    cargo build --release
    python3 benches/glmnet.py [TABLE.npz ...]

It needs NumPy, and R with glmnet. A table holds `X` and `y`. Simulated genotypes are always run,
and labels are each target's side of its median. Our time is that of the whole command, and
glmnet's leaves out starting R and reading the table. The two take turns, and each time is a median.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parent / "target" / "release" / "onsager"


def genotypes(effects: int, rows: int = 1000, columns: int = 3000) -> tuple[Array, Array]:
    """Blocks of 20 linked markers, and a trait of which some of them explain half."""
    rng = np.random.default_rng(effects)
    haplotypes = rng.standard_normal((columns, 2, rows))
    for at in range(columns):
        if at % 20:
            haplotypes[at] = 0.9 * haplotypes[at - 1] + 0.19**0.5 * haplotypes[at]
    matrix = (haplotypes > rng.uniform(0, 1.5, (columns, 1, 1))).sum(1).T.astype(float)
    trait = matrix[:, rng.choice(columns, effects, replace=False)] @ rng.standard_normal(effects)
    return matrix, trait + trait.std() * rng.standard_normal(rows)


def compare(name: str, matrix: Array, y: Array, family: str, turns: int) -> None:
    plain = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        x_file, y_file, table = (Path(folder) / name for name in ["X.npy", "y.npy", "table"])
        np.save(x_file, np.ascontiguousarray(matrix))
        np.save(y_file, y)
        np.c_[matrix, y].T.tofile(table)
        for seed in map(str, range(turns)):
            start = time.perf_counter()
            output = subprocess.check_output(
                [PROGRAM, "fit", x_file, y_file, "--json", "--seed", seed]
            )
            ours.append(time.perf_counter() - start)
            words = [str(HERE / "cv_glmnet.R"), str(table), *map(str, matrix.shape), family, seed]
            seconds, loss = map(
                float, subprocess.check_output(["Rscript", *words], env=plain).split()
            )
            theirs.append(seconds)
    report, own, other = json.loads(output), statistics.median(ours), statistics.median(theirs)
    print(
        f"{name} {matrix.shape}, {family}: {own:.2f} s against {other:.2f} s, "
        f"ratio {other / own:.1f}; "
        f"estimated loss {report['test_log_loss'] or report['test_mse']:.4g} against {loss:.4g}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    tables = {file.stem: (np.load(file)["X"], np.load(file)["y"]) for file in arguments.files}
    tables |= {f"{effects} effects": genotypes(effects) for effects in [10, 300]}
    for name, (matrix, y) in tables.items():
        compare(name, matrix.astype(float), y, "gaussian", arguments.turns)
        compare(name, matrix.astype(float), 1.0 * (y > np.median(y)), "binomial", arguments.turns)


if __name__ == "__main__":
    main()
