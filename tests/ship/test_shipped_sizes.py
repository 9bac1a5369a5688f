"""A run that was recorded at one size is served at every size, with the full package's bits."""

import zipfile
from pathlib import Path

import pytest
from support import on_linux, run_command, run_python, slow_but_for

from tilekern._runtime.cpu import runnable_cpus

ENCODER = (Path(__file__).parents[1] / "data" / "encoder.py").read_text()
LENGTHS = *range(1, 13), 16, 17, 31, 32, 40, 64, 128, 300, 512
# The first function is only recorded. The second has the same ops in other groups.
SUMS = """
import hashlib, sys
import numpy as np, tilekern as tk

def recorded(x, axis):
    return x * x + x, (x - 0.5).sum(axis), x.mean(0), x.max(-1), x.var(axis)

def other(x, axis):
    y = x
    for _ in range(8):  # Op by op, these take so many buffers that the tiles would shrink.
        y = ((((y - 0.5) * x + x) - 0.5) * x + x) * x * x
    return y.sum(axis), (x * x * x).mean(0), (x + x * x).var(axis), x.max(-1)

for text in sys.argv[1:]:
    x = np.random.default_rng(0).random([*map(int, text.split("x"))], "f4")
    for view in x, x.T, x[::2, ::-1]:
        for axis in 0, -1, None:
            results = tk.jit(other if sys.argv[2:] else recorded, strict=True)(view, axis)
            print(hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest())
"""
ANALYSIS = """
import hashlib, sys
import numpy as np, tilekern as tk

@tk.jit(strict=True)
def summary(x):
    smooth = np.convolve(x.ravel(), [0.1, 0.7, 0.2], "same")
    return np.median(x, 0), np.bincount((smooth * 9).astype(int), smooth), abs(np.fft.rfft(x))

@tk.jit(strict=True)
def ranks(x, k):
    peaks = np.lib.stride_tricks.sliding_window_view(x.ravel(), 50).max(-1)
    return peaks, np.isin(k, k[0, :20]), np.argsort(k.ravel(), kind="stable"), np.fft.fftshift(x)

for width in sys.argv[1:]:
    x, totals = np.random.default_rng(0).random((9, int(width))), np.zeros((2, 9))
    tk.add.at(totals, (x[0] * 2).astype(int), x.T.copy())
    results = *summary(x), *ranks(x, (x * 255).astype("u1")), tk.percentile(x, 30, 0), totals
    print(hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest())
"""
SHAPES = "3000x700", "90000x3", "4x70001", "500x8", "2x200000", "40x50x600", "1x1", "20x20"
CASES = {"encoder": (ENCODER, "16", LENGTHS), "sums": (SUMS, "50x60", SHAPES)}
CASES["analysis"] = ANALYSIS, "20", (20, 700, 9000, 30000)


def served(folder, sizes, is_trimmed=False, **environment):
    source = f"""
        import runpy, sys
        assert ("trimmed" in tk.__version__) == {is_trimmed}
        sys.argv[1:] = map(str, {sizes!r})
        runpy.run_path("app.py")
        assert not ({is_trimmed} and "numba" in sys.modules)
    """
    done = run_python(source, cwd=folder, **environment)
    assert done.stderr == ""
    return done.stdout.splitlines()


def recorded(folder, source, *args):
    (folder / "app.py").write_text(source)
    done = run_command("record", "-o", "m.toml", "--", "app.py", *args, cwd=folder)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("is_trimmed", [False, pytest.param(True, marks=on_linux)])
def test_every_size_runs_on_kernels(name, is_trimmed, tmp_path):
    source, size, sizes = CASES[name]
    recorded(tmp_path, source, size)
    wanted = served(tmp_path, sizes)
    if is_trimmed:
        cpu = runnable_cpus()[0]
        built = run_command("build", "m.toml", "-o", "dist", "--cpu", cpu, cwd=tmp_path)
        assert built.returncode == 0, built.stderr
        zipfile.ZipFile(*tmp_path.glob("dist/*.whl")).extractall(tmp_path)
    assert served(tmp_path, sizes, is_trimmed, TILEKERN_MANIFEST="m.toml") == wanted


def test_a_look_up_of_rows_serves_other_lengths(tmp_path):
    source = """if True:
        import sys, numpy as np, tilekern as tk
        from tilekern._runtime import registry

        @tk.jit(strict=True)
        def embed(table, ids):
            x = table[ids]
            return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)

        for tokens in sys.argv[1:]:
            embed(np.ones((1000, 384), "f4"), np.arange(int(tokens)))
        print("gather_rows" in registry._addresses)
    """
    recorded(tmp_path, source, "16")
    assert served(tmp_path, [1, 10, 40, 900], TILEKERN_MANIFEST="m.toml") == ["True"]


@pytest.mark.parametrize("dtype", slow_but_for("float32", "float64", "float16", "int32"))
@pytest.mark.parametrize(("widths", "batch"), [((4, 6, 16), "20000"), ((8, 16, 1), "16")])
def test_a_product_that_is_unrolled_only_at_other_sizes(dtype, widths, batch, tmp_path):
    source = f"""if True:
        import hashlib, sys, numpy as np, tilekern as tk
        layers = tk.jit(lambda x, w, b, v: np.maximum(x @ w + b, 0) @ v, strict=True)
        inputs, hidden, outputs = {widths}
        for batch in sys.argv[1:]:
            shapes = (int(batch), inputs), (inputs, hidden), hidden, (hidden, outputs)
            args = [np.random.default_rng(0).normal(0, 3, each).astype("{dtype}") for each in shapes]
            print(hashlib.sha256(layers(*args).tobytes()).hexdigest())
    """
    recorded(tmp_path, source, batch)
    sizes = 1, 16, 5000, 20_000
    assert served(tmp_path, sizes, TILEKERN_MANIFEST="m.toml") == served(tmp_path, sizes)


def test_a_quantized_product_that_was_not_built_is_decoded_in_parts(tmp_path):
    source = """if True:
        import sys, tracemalloc, numpy as np, tilekern as tk
        codes = np.random.default_rng(0).integers(0, 100, (4099, 576), "u1")
        q, x = tk.Quantized("mxfp8_e4m3", codes, codes[:, :18] % 4 + 120), np.ones((3, 576), "f4")
        head = tk.jit(lambda x, heat: x @ q.T if heat == 1 else x @ q.T / heat)
        head(x, heat := float(sys.argv[1]))
        tracemalloc.start()
        result = head(x, heat)
        assert tracemalloc.get_traced_memory()[1] < 4 * codes.size
        np.testing.assert_allclose(result, x @ tk.dequantize(q).T / heat, 1e-4)
    """
    recorded(tmp_path, source, "1")
    other = "import sys; sys.argv.append('0.8'); exec(open('app.py').read())"
    assert "runs on NumPy" in run_python(other, cwd=tmp_path, TILEKERN_MANIFEST="m.toml").stderr


def test_a_loop_that_was_not_built_is_soon_left_to_python(tmp_path):
    (tmp_path / "m.toml").write_text("format = 2\ngrouping = 3")
    source = """
        from tilekern._jit.launch import kernels
        launches, run = [], kernels.run_on_numpy
        kernels.run_on_numpy = lambda *args: launches.append(run(*args))

        def smooth(x):
            for i in range(1, len(x)):
                x[i] = 0.5 * x[i] + 0.5 * x[i - 1]
            return x

        x = np.random.default_rng(0).random((20_000, 4))
        assert (tk.jit(smooth)(x.copy()) == smooth(x)).all()
        print(len(launches))
    """
    assert int(run_python(source, cwd=tmp_path, TILEKERN_MANIFEST="m.toml").stdout) < 20
