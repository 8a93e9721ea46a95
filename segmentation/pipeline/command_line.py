"""The command that reproduces a run, whether it came from a terminal or from Python."""

from typing import Any

from segmentation.core import days
from segmentation.features.catalogue import DEFAULT_FEATURES
from segmentation.transactions.log import Log

_DEFAULTS = {
    "features": ",".join(DEFAULT_FEATURES),
    "metric": "euclidean",
    "algorithm": "minibatch",
    "seed": 0,
}


def command_line(log: Log, as_of: int | None, model_options: dict[str, Any]) -> str | None:
    """None for a dataframe, which no command can name."""
    given = {name: value for name, value in model_options.items() if value != _DEFAULTS.get(name)}
    verb = "assign" if "model" in model_options else "run"
    return log.command(verb, as_of=as_of and days.to_date(as_of), **given)
