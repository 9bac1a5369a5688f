"""NumPy's keywords of the products, on random calls beside NumPy. The values are whole, so sums are exact."""

import numpy as np
import pytest
from support import assert_same, relaid

import tilekern as tk

CORES = {"matmul": "ik kj ij", "matvec": "ik k i", "vecmat": "k kj j", "vecdot": "k k "}
CASTINGS = ["no", "equiv", "safe", "same_kind", "unsafe", "unsafe"]
ERRORS = np.exceptions.AxisError, TypeError, ValueError, KeyError, IndexError, RuntimeError
FEW, MANY = ["f4", "f4", "f4", "i4"], ["f2", "f4", ">f4", "f8", "i1", "u1", "i8", "?", "c8"]
pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def array(rng, dtypes, shape):
    """Fractions show whether an unsafe cast comes before the sum."""
    dtype = np.dtype(pick(rng, dtypes))
    x = np.asarray(rng.integers(0, 3, shape) + 0.5 * (dtype.kind in "fc")).astype(dtype)
    layouts = [x, x.copy("F"), x.copy("F"), x.transpose(order := rng.permutation(x.ndim)).copy()]
    layouts[3] = layouts[3].transpose(np.argsort(order))
    return relaid(rng, x).astype(dtype, copy=False) if rng.random() < 0.2 else pick(rng, layouts)


def shared_keywords(rng, dtypes):
    choices = {"order": [*"CFAKf", None], "casting": CASTINGS}
    choices["dtype"] = [np.dtype(each).newbyteorder("=") for each in dtypes]
    return {name: pick(rng, each) for name, each in choices.items() if rng.random() < 0.4}


def ufunc_call(rng, dtypes):
    name, extents = pick(rng, [*CORES]), dict(zip("ijkab", rng.integers(1, 5, 5), strict=True))
    if name == "vecmat":  # NumPy 2.4's complex one is wrong for a result with gaps.
        dtypes = [each for each in dtypes if each != "c8"]
    cores, keywords = CORES[name].split(" "), shared_keywords(rng, dtypes)
    batches = [pick(rng, ["", "b", "ab"]) for _ in range(2)]
    if name == "matmul" and rng.random() < 0.3:
        side = rng.integers(2)
        cores, batches[side] = [each.replace("ij"[side], "") for each in cores], ""
    if name == "vecdot" and rng.random() < 0.6:
        keywords["keepdims"], cores[2] = True, "1"
    has_axes, args, axes = rng.random() < 0.7, [], []
    for core, batch in zip(cores, [*batches, max(batches, key=len)], strict=True):
        rank, shape = len(core + batch), [extents.get(n, 1) for n in batch + core]
        own = tuple(int(n) - rank * rng.integers(2) for n in rng.permutation(rank)[: len(core)])
        axes.append(own[0] if len(own) == 1 and rng.random() < 0.5 else own)
        x = np.moveaxis(np.empty(shape), range(-len(core), 0), own) if has_axes else np.empty(shape)
        args.append(array(rng, dtypes, x.shape))
    if has_axes:
        wrong = [axes[:2], [axes[0], 0, axes[2]], [(0, 0), *axes[1:]], [*axes[:2], 9], (*axes,)]
        keywords["axes"] = pick(rng, wrong) if rng.random() < 0.15 else axes
    elif name == "vecdot":
        keywords["axis"] = pick(rng, [-1, -1, 0, 1])
    return name, args[:2], keywords


def einsum_call(rng, dtypes):
    labels, count = rng.choice(52, 4, replace=False).tolist(), rng.integers(1, 4)
    extents = dict(zip(labels, rng.integers(1, 5, 4), strict=True))
    terms = [rng.choice(labels, rng.integers(1, 4)).tolist() for _ in range(count)]
    used = rng.permutation(sorted({n for each in terms for n in each})).tolist()
    dots, keywords = [...] * (rng.random() < 0.3), shared_keywords(rng, dtypes)
    if rng.random() < 0.5:
        path = ["einsum_path", *([(0,)], [(0, 1)], [(1, 2), [0, 1]])[count - 1]]
        choices = [True, None, "greedy", "optimal", ("greedy", 5), path, [*path, (0, 1)], "best", 1]
        keywords = {"casting": "safe", **keywords, "optimize": pick(rng, choices)}
        # NumPy's intermediate products are rounded, or wrap, in the dtypes of their own factors.
        dtypes = [pick(rng, [each for each in dtypes if each != "f2"])]
        # Their layouts depend on the extents.
        orders = "CF" if count > 2 else "CFK"
        keywords |= {"dtype": None, "order": pick(rng, orders)}
    args = []
    for term in terms:
        args += [array(rng, dtypes, [2] * len(dots) + [extents[n] for n in term]), dots + term]
    if rng.random() < 0.7:
        args.append(used[: rng.integers(len(used) + 1)] + dots)
    return "einsum", args, keywords


def outcome(function, args, keywords):
    try:
        return function(*args, **keywords)
    except ERRORS as error:
        return next(each for each in ERRORS if isinstance(error, each))


def check(got, want, context, *, has_layout=True):
    if isinstance(want, type) or isinstance(got, type):
        assert got is want, context
        return
    assert_same(np.asarray(got), np.asarray(want), context, signed_zeros=False)
    if has_layout:
        long = [n for n in range(want.ndim) if want.shape[n] > 1]
        assert [got.strides[n] for n in long] == [want.strides[n] for n in long], context
        assert type(got) is type(want) or not want.ndim, context


def calls(rng, count, dtypes):
    for n in range(count):
        name, args, keywords = (ufunc_call, einsum_call)[n % 2](rng, dtypes)
        shown = [(x.dtype, x.shape, x.strides) if hasattr(x, "dtype") else x for x in args]
        want = outcome(getattr(np, name), args, keywords)
        uncast = {n: each for n, each in keywords.items() if n not in ("casting", "dtype")}
        if want is TypeError and isinstance(outcome(getattr(np, name), args, uncast), type):
            continue  # Of two errors, either may be raised.
        yield name, args, keywords, want, f"{name} {shown} {keywords}"


@pytest.mark.parametrize(
    ("count", "dtypes"), [(500, FEW), pytest.param(4000, MANY, marks=pytest.mark.slow)]
)
def test_results_layouts_and_errors(count, dtypes, rng):
    for name, args, keywords, want, context in calls(rng, count, dtypes):
        check(outcome(getattr(tk, name), args, keywords), want, context)
        # With `optimize`, NumPy checks an out's dtype on some paths only.
        if not isinstance(want, type) and "optimize" not in keywords:
            out = array(rng, dtypes, want.shape)
            want = outcome(getattr(np, name), args, keywords | {"out": out.copy()})
            got = outcome(getattr(tk, name), args, keywords | {"out": out})
            check(got, want, f"{context} {out.dtype}", has_layout=False)
            assert got is out or got is want


def replaced(args, convert):
    return [convert(x) if isinstance(x, np.ndarray) else x for x in args]


@pytest.mark.parametrize("dtypes", [["f4"], pytest.param(FEW, marks=pytest.mark.slow)])
def test_quantized_operands(dtypes, rng):
    for name, (first, *others), keywords, _, context in calls(rng, 150, dtypes):
        x = first.astype("f4")
        q = pick(rng, [tk.quantize(x, "mxfp4"), tk.quantize(x.T, "mxfp4").T])
        want = outcome(getattr(np, name), [tk.dequantize(q), *others], keywords)
        if want is not TypeError and (name != "einsum" or len(others) > 2):  # Not a view.
            check(outcome(getattr(tk, name), [q, *others], keywords), want, context)


def test_tensors(rng):
    torch = pytest.importorskip("torch")
    for name, args, keywords, want, context in calls(rng, 100, FEW):
        got = outcome(getattr(tk, name), replaced(args, lambda x: torch.tensor(x.copy())), keywords)
        assert isinstance(got, type | torch.Tensor)
        check(got, want, context, has_layout=False)


def test_dask_arrays(rng):
    da = pytest.importorskip("dask.array")
    for name, args, keywords, want, context in calls(rng, 100, FEW):
        got = outcome(getattr(tk, name), replaced(args, lambda x: da.from_array(x, 2)), keywords)
        assert isinstance(got, type) or (got.shape, got.dtype) == (want.shape, want.dtype), context
        check(got, want, context, has_layout=False)


@pytest.mark.parametrize("module", [np, tk], ids=["np", "tk"])
@pytest.mark.parametrize("count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_under_jit(module, count, rng):
    for name, args, keywords, want, context in calls(rng, count, ["f4"]):
        jitted = tk.jit(lambda function, args, keywords: function(*args, **keywords))
        check(outcome(jitted, (getattr(module, name), args, keywords), {}), want, context)


@pytest.mark.parametrize("einsum", [np.einsum, tk.einsum], ids=["np", "tk"])
def test_sublists_fuse_and_are_guarded(einsum):
    jitted = tk.jit(lambda x, m, last: einsum(x * 2, [..., 0], m, last, [..., 1]) + 1, strict=True)
    x, m, last = np.arange(3000.0).reshape(-1, 3), np.arange(9.0).reshape(3, 3), [0, 1]
    assert len(tk.explain(jitted, x, m, last).groups) == 1
    assert_same(jitted(x, m, last), x * 2 @ m + 1)
    last.reverse()
    assert_same(jitted(x, m, last), x * 2 @ m.T + 1)


def test_optimize_changes_no_bit(rng):
    a, b, c = (rng.standard_normal(each, "f4") for each in [(9, 40), (40, 50), (50, 3)])
    want, out = tk.einsum("ij,jk,kl", a, b, c), np.empty((9, 3), "f4")
    for optimize in True, ["einsum_path", (0, 1), (0, 1)], ["einsum_path", (0, 1, 2)]:
        assert_same(tk.einsum("ij,jk,kl", a, b, c, optimize=optimize), want)
        assert_same(tk.einsum(b"ij,jk,kl", a, b, c, out=out, optimize=optimize), want)


def test_a_narrow_einsum_follows_casting():
    x, out = np.ones(300, "bfloat16"), np.zeros((), "bfloat16")
    assert tk.einsum("i,i", x, x, out=out, casting="unsafe") == 300
    for keywords in {"out": out}, {"casting": "no"}, {"dtype": "i4"}:
        with pytest.raises(TypeError):
            tk.einsum("i,i", x, x, **keywords)


def test_operands_broadcast_to_an_out_with_axes():
    out = np.zeros((5, 3, 2), "f4")
    tk.matmul(np.ones((2, 4), "f4"), np.ones((4, 3), "f4"), out, axes=[(0, 1), (0, 1), (2, 1)])
    assert (out == 4).all()


V = np.ones(3, "f4")


@pytest.mark.parametrize(
    ("name", "args", "keywords"),
    [
        *(("einsum", (V, each), {}) for each in ([52], [-1], ["i"], [0.0], [True], 0, [..., ...])),
        ("einsum", (V,), {}),
        ("einsum", (V, [0], [1]), {}),
        *(("einsum", ("i", V), {n: each}) for n in ("order", "casting") for each in ("x", 1)),
        ("vecdot", (V, V), {"keepdims": 1}),
        ("vecdot", (V, V), {"axes": (0, 0)}),
        ("einsum", ("i", V), {"optimize": 0}),
        ("vecdot", (V, V), {"axis": 0, "axes": [0, 0]}),
        ("vecdot", (V, V), {"axes": [[0], [0]]}),
        ("vecdot", (V, V), {"keepdims": True, "out": np.ones(3, "f4")}),
        ("matmul", (V, V), {"keepdims": True}),
    ],
)
def test_numpys_errors(name, args, keywords):
    want = outcome(getattr(np, name), args, keywords)
    assert want in ERRORS
    assert outcome(getattr(tk, name), args, keywords) is want


@pytest.mark.parametrize("kind", [np.array, set])
def test_a_paths_steps_may_be_any_collections(kind):
    x, path = np.float32([[1, 2], [3, 4]]), ["einsum_path", kind([0, 1])]
    assert_same(*(each.einsum("ij,jk", x, x, optimize=path) for each in (tk, np)))
