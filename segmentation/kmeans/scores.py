"""How good a clustering is, on rows in memory."""

from itertools import combinations

import numpy as np

from segmentation.core.jit import kernel
from segmentation.kmeans.kernels import costs_to, padded
from segmentation.kmeans.metrics import EUCLIDEAN, Metric

_BAND = 0.2  # of the way from one centre to another
_VALLEY = 0.5  # how dense the way between two separate groups may be, against the sparser one


def silhouette(rows: np.ndarray, labels: np.ndarray, metric: Metric = EUCLIDEAN) -> float:
    """The mean silhouette. It compares all pairs, so pass a sample."""
    labels = np.unique(labels, return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    labels, sizes = labels[order], np.bincount(labels)
    if len(sizes) < 2:
        return 0.0
    points = padded(metric.prepared(rows[order]), rows.dtype)
    sums = np.zeros((len(rows), len(sizes)))
    work = np.empty(len(rows), rows.dtype)
    columns, takes_root = np.ascontiguousarray(points.T), metric == EUCLIDEAN
    _distance_sums(points, columns, sizes.cumsum(), metric.power, takes_root, work, sums)
    own = np.arange(len(rows)), labels
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    sums[own] = np.inf
    between = (sums / sizes).min(axis=1)
    larger = np.maximum(within, between)
    scored = (sizes[labels] > 1) & (larger > 0)
    return float(((between - within)[scored] / larger[scored]).sum() / len(rows))


def calinski_harabasz(rows: np.ndarray, labels: np.ndarray) -> float:
    means, sizes, squared, _ = _dispersion(rows, labels)
    between = sizes @ ((means - sizes @ means / len(rows)) ** 2).sum(axis=1)
    if not squared.sum() or len(means) < 2:
        return 1.0
    return float(between * (len(rows) - len(means)) / (squared.sum() * (len(means) - 1)))


def davies_bouldin(rows: np.ndarray, labels: np.ndarray) -> float:
    means, sizes, squared, labels = _dispersion(rows, labels)
    scatter = np.bincount(labels, np.sqrt(squared)) / sizes
    apart = np.linalg.norm(means[:, None] - means, axis=2)
    apart[apart == 0] = np.inf
    return float(((scatter[:, None] + scatter) / apart).max(axis=1).mean())


def overlap(labels: np.ndarray, others: np.ndarray, k: int) -> np.ndarray:
    """For each cluster, its Jaccard similarity to the most similar of another clustering."""
    shared = np.bincount(labels * k + others, minlength=k * k).reshape(k, k)
    either = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    return np.asarray((shared / np.maximum(either, 1)).max(axis=1))


def are_separate(rows: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> bool:
    """Whether the rows thin out between every two clusters, rather than run on."""
    members = [rows[labels == label] for label in range(len(centres))]
    for a, b in combinations(range(len(centres)), 2):
        axis = centres[b] - centres[a]
        if min(len(members[a]), len(members[b])) < 3 or not axis.any():
            return False
        along = np.sort((np.concatenate([members[a], members[b]]) - centres[a]) @ axis) / (
            axis @ axis
        )
        middles = np.linspace(0, 1, 21)
        counts = np.searchsorted(along, middles + _BAND / 2) - np.searchsorted(
            along, middles - _BAND / 2
        )
        peak, valley = min(counts[:3].max(), counts[-3:].max()), counts[5:-5].min()
        beyond_chance = peak - valley > 2.5 * np.sqrt(peak + valley) or not counts[7:-7].any()
        if valley >= _VALLEY * peak or not beyond_chance:
            return False
    return True


def _dispersion(
    rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Means and sizes of the clusters in use, each row's squared distance, and labels from 0."""
    sizes = np.bincount(labels)
    labels, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
    means = np.column_stack([np.bincount(labels, column) for column in rows.T]) / sizes[:, None]
    offsets = rows - means[labels]
    return means, sizes, np.einsum("ij,ij->i", offsets, offsets), labels


@kernel
def _distance_sums(
    points: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    power: int,
    takes_root: bool,
    work: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each point's summed distance to each cluster. Points are sorted by cluster."""
    for row in range(len(points)):
        costs_to(columns, points[row], power, work)
        if takes_root:
            for i in range(len(work)):
                work[i] = np.sqrt(work[i])
        for cluster in range(len(ends)):
            own = work[ends[cluster - 1] if cluster else 0 : ends[cluster]]
            even = odd = 0.0  # two sums, so that one addition need not wait for the last
            for i in range(len(own) // 2):
                even, odd = even + own[2 * i], odd + own[2 * i + 1]
            sums[row, cluster] = even + odd + (own[-1] if len(own) % 2 else 0.0)
