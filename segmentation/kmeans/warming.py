"""Run as a program, this compiles and stores the kernels that a run's clustering uses."""

import gc
import sys

import numpy as np

from segmentation.kmeans.fitting import Settings, fit_rows
from segmentation.kmeans.kernels import nearest
from segmentation.kmeans.metrics import EUCLIDEAN
from segmentation.kmeans.scores import silhouette

if __name__ == "__main__":
    gc.disable()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # or Numba would import it, for BLAS
    rows = np.random.default_rng(0).random((50, 3), np.float32)
    centres = fit_rows(rows, 2, Settings(), np.random.default_rng(0)).centres
    nearest(rows, centres, EUCLIDEAN)
    silhouette(rows, nearest(rows.astype(float), centres, EUCLIDEAN)[0])
