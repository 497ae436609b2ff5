"""A loop of `linear_sum_assignment` with a bootstrap over rows, on all cores.

Usage: plain_score.py SUBMISSION DATASET_FOLDER
"""

import csv
import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

DRAWS = 1000


def figures(truth, slots, held):
    strict, lenient = True, True
    for values, predicted in zip(truth, slots, strict=True):
        counts = np.zeros((3, 3))
        np.add.at(counts, (values[~held], predicted[~held]), 1)
        strict &= linear_sum_assignment(counts, maximize=True)[1][values] == predicted
        lenient &= counts.argmax(axis=1)[values] == predicted
    return strict[held].mean(), lenient[held].mean(), strict[~held].mean()


def bootstrap(truth, slots, held):
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(held), size=len(held)) for _ in range(DRAWS))
    return [figures(truth[:, rows], slots[:, rows], held[rows]) for rows in draws]


if __name__ == "__main__":
    submission = json.loads(Path(sys.argv[1]).read_text())
    answers = {row["id"]: row for row in csv.DictReader(Path(sys.argv[2], "test_labels.csv").read_text().splitlines())}
    names = np.array([[answers[each][axis] for each in submission["ids"]] for axis in ("support", "operation")])
    truth = np.array([np.unique(axis, return_inverse=True)[1] for axis in names])
    cells = names[0] + "-" + names[1]
    jobs = [
        (truth, np.array([fit["support"], fit["operation"]]), cells == fit["held_out"]) for fit in submission["fits"]
    ]
    with multiprocessing.Pool() as pool:
        print(np.quantile(np.mean(pool.starmap(bootstrap, jobs), axis=0), [0.025, 0.975], axis=0))
