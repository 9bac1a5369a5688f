"""Random graphs of reductions, broadcasts and views, on extents that include 1.

They try the cutting into groups, which `fuzz_jit` reaches only on matrices of one shape.
`python tests/scripts fuzz_graphs FIRST_SEED GRAPHS` runs them on kernels.
"""

import contextlib
import sys

import numpy as np
from jit_programs import items_of

import tilekern as tk

FORMS = """
    {0} + {1}; {0} - {1}; np.tanh({0} * {1}); np.where({0} > 0.1234, {1}, 0.5); np.exp(-abs({0}))
    {0}.sum({axes}, keepdims={keeps}); {0}.mean({axes}, keepdims={keeps}); {0}.max({axes}, keepdims={keeps})
    {0}.var({axes}, keepdims={keeps}); np.floor({0} + 0.1234).argmax({axis}, keepdims={keeps}) * 0.5
    tk.softmax({0}, {axes}); tk.log_softmax({0}, {axes}); tk.logsumexp({0}, {axes}, keepdims={keeps})
    {0} - {0}.mean({axes}, keepdims=True); np.sum({0}, {axes}, where={1} > 0.1234, keepdims={keeps})
    np.zeros({0}.shape); np.full({0}.shape, {1}); np.broadcast_to({0}, {1}.shape); np.ones_like({0})
    {0}.T; np.flip({0}, {axis}); np.expand_dims({0}, {axis}); np.swapaxes({0}, 0, {axis}); {0}[0]
    {0}[..., :1]; {0}[..., 1:]; {0}[::2]; {0}.reshape(-1); {0}.reshape({1}.shape); np.roll({0}, 1, {axis})
    np.concatenate([{0}, {1}], {axis}); np.stack([{0}, {1}], {axis}); np.pad({0}, 1)
"""
MOST_ELEMENTS = 30_000


def random_graph(rng):
    """Its source and its arguments. A step that NumPy refuses is left out."""
    extents = rng.permutation(
        [rng.choice([1, 2, 3, 9]), rng.choice([1, 3, 9]), 9 + 291 * rng.integers(2)]
    )
    args = [rng.normal(size=extents ** rng.choice([0, 1, 1, 1], 3))[(0,) * n] for n in (0, 0, 1)]
    names = {"np": np, "tk": tk, **dict(zip("abc", args, strict=True))}
    values, lines, count = ["a", "b", "c"], [], rng.integers(2, 9)
    while len(lines) < count:
        first, second = values[-rng.integers(1, 3)], rng.choice(values)
        rank = max(1, np.ndim(names[first]))
        axes = tuple(rng.permutation(rank)[: rng.choice([1, 1, 1, 2, 3])].tolist())
        form = rng.choice(items_of(FORMS))
        text = form.format(first, second, axes=axes, axis=axes[0], keeps=rng.random() < 0.6)
        with contextlib.suppress(ValueError, IndexError, TypeError):
            if "{1}" in form and np.broadcast(names[first], names[second]).size > MOST_ELEMENTS:
                continue
            value = eval(text, names)
            if 0 < value.size <= MOST_ELEMENTS:
                values.append(f"v{len(lines)}")
                names[values[-1]] = value
                lines.append(f"{values[-1]} = {text}")
    results = [each for each in values[3:-1] if rng.random() < 0.25] + values[-1:]
    body = "".join(f"    {line}\n" for line in [*lines, f"return [{', '.join(results)}]"])
    return f"def f(a, b, c):\n{body}", args


def run(seed):
    source, args = random_graph(np.random.default_rng(seed))
    names = {"np": np, "tk": tk}
    exec(source, names)
    context = f"seed {seed}: {[each.shape for each in args]}\n{source}"
    for got, want in zip(tk.jit(names["f"], wide=True)(*args), names["f"](*args), strict=True):
        assert type(got) is type(want), context
        np.testing.assert_allclose(got, want, 1e-9, 1e-9, err_msg=context, strict=True)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        run(seed)
    print(f"{count:,} graphs, no mismatch")
