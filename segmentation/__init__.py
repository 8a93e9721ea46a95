"""Customer segmentation for transaction logs of any size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segmentation.errors import InputError

if TYPE_CHECKING:
    from segmentation.cluster import connect
    from segmentation.jobs.audiences import export
    from segmentation.jobs.comparison import compare
    from segmentation.jobs.inspection import inspect
    from segmentation.jobs.runs import load_model
    from segmentation.kmeans.estimator import MiniBatchKMeans
    from segmentation.logs.dataframe import read_log
    from segmentation.pipeline import assign, segment
    from segmentation.result import Result
    from segmentation.segments.model import Model
    from segmentation.segments.sql import to_sql
    from segmentation.synthetic import generate

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "MiniBatchKMeans",
    "Model",
    "Result",
    "assign",
    "compare",
    "connect",
    "export",
    "generate",
    "inspect",
    "load_model",
    "read_log",
    "segment",
    "to_sql",
]

# Imported on first use, so that `--help` and each command pay only for what they need.
_HOMES = {
    "MiniBatchKMeans": "kmeans.estimator",
    "Model": "segments.model",
    "Result": "result",
    "assign": "pipeline",
    "compare": "jobs.comparison",
    "connect": "cluster",
    "export": "jobs.audiences",
    "generate": "synthetic",
    "inspect": "jobs.inspection",
    "load_model": "jobs.runs",
    "read_log": "logs.dataframe",
    "segment": "pipeline",
    "to_sql": "segments.sql",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
