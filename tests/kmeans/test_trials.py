import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from segmentation import MiniBatchKMeans
from segmentation.kmeans.metrics import EUCLIDEAN
from segmentation.kmeans.trials import separate_groups, try_k


def planted(groups, seed):
    """Unit-variance groups at least 10 apart, from 200 to 20,000 rows, sorted by group."""
    rng, centres = np.random.default_rng([groups, seed]), []
    while len(centres) < groups:
        centre = rng.uniform(0, 40, 3)
        if all(np.linalg.norm(centre - other) >= 10 for other in centres):
            centres.append(centre)
    truth = np.repeat(np.arange(groups), np.geomspace(20_000, 200, groups).astype(int))
    return np.array(centres)[truth] + rng.normal(size=(len(truth), 3)), truth


def test_planted_groups_are_found_and_counted():
    right = []
    for groups in range(2, 11):
        for seed in range(5):
            rows, truth = planted(groups, seed)
            labels = (
                MiniBatchKMeans(groups, random_state=seed)
                .fit(da.from_array(rows, (4_000, 3)))
                .labels_.compute()
            )
            assert len(set(pd.Series(labels).groupby(truth).median())) == groups
            assert metrics.adjusted_rand_score(truth, labels) > 0.99
            rows = np.random.default_rng(seed).permutation(rows)
            right.append(
                separate_groups([try_k(rows, k, EUCLIDEAN, seed) for k in range(2, 11)]) == groups
            )
    assert np.mean(right) >= 0.9


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_a_continuum_has_no_groups(draw):
    rows = getattr(np.random.default_rng(0), draw)(size=(8_000, 3))
    assert separate_groups([try_k(rows, k, EUCLIDEAN, 0) for k in range(2, 11)]) is None
