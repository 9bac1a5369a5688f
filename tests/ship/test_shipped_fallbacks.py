"""What a recorded script falls back on at other sizes is in its manifest, and so in its wheel."""

import zipfile

import pytest
from support import on_linux, run_command, run_python

from tilekern._runtime.cpu import runnable_cpus

pytestmark = pytest.mark.slow

GATE = "import tilekern as tk\ngate = tk.fuse(lambda a, b: a * tk.sigmoid(b))\n"
# With a few rows the ops fuse with the product, and a short axis is written out: other groups.
OWN_OPS = """
from layers import gate

@tk.jit
def layer(x, w):
    h = x @ w.T * 0.01
    a = tk.erf(h) + tk.rsqrt(1 + h * h) + tk.exp(-h * h, precision="fast") + gate(h, h)
    a = a + tk.astype(h * 900, "i1", saturate=True) + tk.axpy(0.5, h, h)
    return tk.softmax(a + h[:, :1], axis=1) * np.add.reduce(h, 1, keepdims=True) + h.sum(0)

for rows in sizes([40], [1, 3, 40]):
    x, w = np.linspace(-1, 2, rows * 384, dtype="f4").reshape(rows, -1), np.ones((900, 384), "f4")
    print(np.abs(layer(x, w)).sum())
"""
QUANTIZED = """
def weights(rows, cols):
    data, scales = np.full((rows, cols), 0x38, "u1"), np.ones((rows, 1), "f4")
    return tk.Quantized("fp8", data, scales, block=(1, None))

for shape in sizes([(40, 64)], [(40, 64), (30_000, 8)]):
    print(tk.jit(lambda q: tk.dequantize(q) * 2)(weights(*shape)).sum())
print(tk.jit(lambda x, q: x @ q.T + 1)(np.ones((5, 64), "f4"), weights(40, 64)).sum())
"""
UNFUSED = """
q = tk.Quantized("fp8", np.full((9, 64), 0x38, "u1"), np.ones((9, 1), "f4"), block=(1, None))

@tk.jit
def late(x, rounds):
    for n in range(rounds):
        repr(object())
    return tk.sum(tk.hypot(x @ q.T, 2), dtype="f8") + tk.matmul(x, x.T).sum()

for rows, rounds in sizes([(5, 1)], [(0, 1), (5, 50_000)]):
    print(late(np.ones((rows, 64), "f4"), rounds))
"""
STRICT = "print(tk.jit(lambda x: x @ x, strict=True)(np.ones((200, 200)))[0, 0])"
LOOP = """
@tk.jit
def running(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    return x

print(running(np.ones(500))[-1])
for size in sizes([], [200_000]):
    print(tk.jit(lambda x: np.add.reduce(x * 2 + 1, 0))(np.ones((2, size)))[0])
"""


def script(body):
    head = "import sys, numpy as np, tilekern as tk\n"
    return f"{head}sizes = lambda recorded, other: other if sys.argv[1:] else recorded\n{body}"


def results(folder, absent=(), is_trimmed=False, **environment):
    """Run at the other sizes. Return the numbers and the warnings."""
    for name in absent:
        (folder / f"{name}.py").write_text("raise ModuleNotFoundError(__name__)")
    source = f"""
        assert ("trimmed" in tk.__version__) == {is_trimmed}
        import sys; sys.argv.append("other"); exec(open("app.py").read())
    """
    done = run_python(source, cwd=folder, **environment)
    return [*map(float, done.stdout.split())], done.stderr


@on_linux
@pytest.mark.parametrize(
    ("body", "needs_ml_dtypes"),
    [(OWN_OPS, False), (QUANTIZED, True), (LOOP, False), (UNFUSED, True), (STRICT, False)],
    ids=["own ops", "quantized", "a loop alone", "calls that do not fuse", "no group"],
)
def test_a_wheel_serves_other_sizes_as_its_manifest_does(body, needs_ml_dtypes, tmp_path):
    (tmp_path / "app.py").write_text(script(body))
    (tmp_path / "layers.py").write_text(GATE)
    assert run_command("record", "-o", "m.toml", "--", "app.py", cwd=tmp_path).returncode == 0
    wanted, _ = results(tmp_path, TILEKERN_JIT="off")
    got, warnings = results(tmp_path, TILEKERN_MANIFEST="m.toml")
    assert got == pytest.approx(wanted, 1e-3)

    built = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(*tmp_path.glob("dist/*.whl")).extractall(tmp_path)
    assert ("dtypes>=" in next(tmp_path.glob("*-info/METADATA")).read_text()) == needs_ml_dtypes
    absent = ["scipy", "numba", "llvmlite", *["ml_dtypes"] * (not needs_ml_dtypes)]
    assert results(tmp_path, absent, True) == (pytest.approx(got, 1e-6), warnings)


def test_a_manifest_without_jit_refuses_a_strict_function_as_its_wheel_does(tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nadd = ["float32"]')
    done = run_python(STRICT, check=False, TILEKERN_MANIFEST=tmp_path / "m.toml")
    assert "VariantNotBuiltError" in done.stderr
