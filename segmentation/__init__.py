"""Customer segmentation for transaction logs of any size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segmentation.core.errors import InputError

if TYPE_CHECKING:
    from segmentation.compute.schedulers import connect
    from segmentation.kmeans.estimator import MiniBatchKMeans
    from segmentation.pipeline.explaining import explain
    from segmentation.pipeline.exporting import export
    from segmentation.pipeline.inspection import inspect
    from segmentation.pipeline.measuring import measure
    from segmentation.pipeline.result import Result
    from segmentation.pipeline.segmenting import assign, segment
    from segmentation.pipeline.synthetic import generate
    from segmentation.runs.comparison import compare
    from segmentation.runs.run import load_model
    from segmentation.segments.model import Model
    from segmentation.sql.query import to_sql
    from segmentation.transactions.dataframe import read_log

__version__ = "0.3.1"
__all__ = [
    "InputError",
    "MiniBatchKMeans",
    "Model",
    "Result",
    "assign",
    "compare",
    "connect",
    "explain",
    "export",
    "generate",
    "inspect",
    "load_model",
    "measure",
    "read_log",
    "segment",
    "to_sql",
]

# Imported on first use, so that `--help` and each command pay only for what they need.
_HOMES = {
    "MiniBatchKMeans": "kmeans.estimator",
    "Model": "segments.model",
    "Result": "pipeline.result",
    "assign": "pipeline.segmenting",
    "compare": "runs.comparison",
    "connect": "compute.schedulers",
    "explain": "pipeline.explaining",
    "export": "pipeline.exporting",
    "measure": "pipeline.measuring",
    "generate": "pipeline.synthetic",
    "inspect": "pipeline.inspection",
    "load_model": "runs.run",
    "read_log": "transactions.dataframe",
    "segment": "pipeline.segmenting",
    "to_sql": "sql.query",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
