from typing import NamedTuple

import numpy as np
import pytest

from segmentation.core.jit import inline, kernel


class Scaled(NamedTuple):
    values: np.ndarray
    factor: float


class Job(NamedTuple):
    source: Scaled
    shift: int


@inline
def scaled_at(source, row, column):
    return source.values[row, column] * source.factor


@kernel
def fill(job, negate, out):
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            value = scaled_at(job.source, row, column) + job.shift
            out[row, column] = -value if negate else value
    return -out.size


GRID = np.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize(
    "values",
    [GRID, GRID.T, GRID[::-1, 1::2], GRID[:0], GRID.astype(np.int16)],
    ids=["plain", "transposed", "strided", "empty", "narrow"],
)
def test_arrays_and_numbers_arrive_whole_in_nested_tuples(values):
    out = np.empty(values.shape)
    assert fill(Job(Scaled(values, np.float32(0.5)), -(2**40)), True, out) == -out.size
    assert np.array_equal(out, 2**40 - values / 2)


def test_a_result_that_a_call_could_not_read_is_refused():
    with pytest.raises(TypeError, match="returns float64"):
        kernel(lambda values: values[0])(np.ones(1))
