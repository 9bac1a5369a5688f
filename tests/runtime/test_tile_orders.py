"""A tile's result does not depend on the tiles that its thread did before."""

import itertools

import numpy as np
import pytest
from support import assert_same
from tile_orders import ORDERS, tile_order

import tilekern as tk

# Each leaves a short last tile on an axis, or on both.
SHAPES = [(97, 1030), (70, 2100), (1030, 97), (3001, 5)]


@pytest.fixture(autouse=True, params=ORDERS)
def _order(request):
    with tile_order(request.param):
        yield


def layouts(rng, dtype, shape):
    """Small integers, on which every op is exact, in each layout that is staged in its own way."""
    rows, cols = shape
    data = rng.integers(-5, 6, (rows, 2 * cols)).astype(dtype)
    plain = data[:, :cols].copy()
    column, row = plain[:, 0].copy()[:, None], plain[0]
    found = {
        "plain": plain,
        "transposed": np.asfortranarray(plain),
        "stepped": data[:, ::2],
        "column": column,
        "stepped column": data[:, 1:2],
        "row": row,
        "swapped row": row.astype(row.dtype.newbyteorder()),
        "one item": data[0, 0, ...],
    }
    return {name: np.broadcast_to(each, shape) for name, each in found.items()}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("dtype", "computed"), [("int8", "int8"), ("float16", "float32")])
def test_elementwise(dtype, computed, shape, rng):
    operands = layouts(rng, dtype, shape)
    wide = {name: each.astype("i1") for name, each in operands.items()}
    for a, b, c in itertools.product(operands, operands, ["transposed", "column", "row"]):
        want = (wide[a] * wide[b] + wide[c]).astype(computed, "C")
        for _ in range(2):
            out = np.full(shape, 99, computed)
            tk.fma(operands[a], operands[b], operands[c], out=out, dtype=computed)
            assert np.array_equal(out, want), (a, b, c)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_masks(shape, rng):
    operands, masks = layouts(rng, "float32", shape), layouts(rng, bool, shape)
    for a, mask in itertools.product(operands, masks):
        x, y, where = operands[a], operands["column"], masks[mask]
        want = np.where(where, x - y, 99)
        for _ in range(2):
            out = np.full(shape, 99, "f4")
            assert np.array_equal(tk.subtract(x, y, out=out, where=where), want), (a, mask)


@pytest.mark.parametrize("shape", [*SHAPES, (9, 20_001)], ids=str)
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_reductions(dtype, shape, threads, rng):
    for (name, x), axis in itertools.product(layouts(rng, dtype, shape).items(), (0, 1, None)):
        for data in (x, x, x.T):
            values, indices = tk.max_with_index(data, axis)
            assert_same(indices, np.argmax(data, axis), f"{name} over {axis}")
            assert_same(values, np.max(data, axis), f"{name} over {axis}")
