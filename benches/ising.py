#!/usr/bin/env python3
"""Times `onsager ising fit` beside scikit-learn's logistic regression for each spin, on all cores.

cargo build --release
python3 benches/ising.py
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

Array = NDArray[np.float64]

PROGRAM = Path(__file__).resolve().parent.parent / "target" / "release" / "onsager"


def ising(*arguments: str) -> dict[str, Any]:
    reply: dict[str, Any] = json.loads(
        subprocess.check_output([str(PROGRAM), "ising", *arguments, "--json"])
    )
    return reply


def regress(spins: Array, spin: int) -> Array:
    model = LogisticRegression(C=np.inf).fit(np.delete(spins, spin, axis=1), spins[:, spin])
    return np.insert(np.array(model.coef_[0] / 2, dtype=np.float64), spin, 0)


def compare(size: int, alpha: int, path: str) -> None:
    network = path.replace("spins", "network")
    ising("sample", f"--n={size}", f"--alpha={alpha}", f"--out={path}", f"--network={network}")
    truth = np.load(network)
    spins = np.load(path).astype(np.float64)
    with Parallel(n_jobs=-1) as pool:
        pool(delayed(regress)(spins, spin) for spin in range(4))
        start = time.perf_counter()
        theirs = np.array(pool(delayed(regress)(spins, spin) for spin in range(size)))
        seconds = time.perf_counter() - start
    their_error = np.sum(((theirs + theirs.T) / 2 - truth) ** 2) / size
    print(
        f"N = {size}, alpha = {alpha}: the peer takes {seconds:.3g} s, with error {their_error:.2g}"
    )
    for name, flags in [("unpenalised", ["--l1=0"]), ("default", [])]:
        runs = [ising("fit", path, "--no-errors", *flags) for _ in range(3)]
        ours = min(run["solve_seconds"] for run in runs)
        error = np.sum((np.array(runs[0]["couplings"]) - truth) ** 2) / size
        print(f"  {name}: {ours:.3g} s, {seconds / ours:.1f}x, with error {error:.2g}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for size, alpha in [(100, 100), (400, 10), (700, 6)]:
            compare(size, alpha, f"{folder}/spins.npy")


if __name__ == "__main__":
    main()
