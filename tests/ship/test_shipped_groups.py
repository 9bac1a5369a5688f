"""Jitted functions in manifests and in trimmed wheels."""

import subprocess
import sys
import textwrap

import jit_harness
import numpy as np
import pytest
from support import run_command, run_python

import tilekern as tk
from tilekern._ir.catalog import OPS, by_any_name
from tilekern._ir.dtypes.table import DTYPES
from tilekern._ir.ops import REQUIRED
from tilekern._ship.manifests.reading import read_manifests

SCRIPT = """
import sys
import numpy as np, tilekern as tk

def scaled(x, table, rate):
    e = np.exp(x - x.max(1, keepdims=True)) * rate
    return e / e.sum(1, keepdims=True) + table[np.arange(x.shape[1])] + 3

def other(x):
    return np.argmin(np.sqrt(x)[:, ::2], 1) * 2

for rows, cols in [(40, 50)] if len(sys.argv) < 2 else [(7, 300), (2000, 33), (3, 70_000), (999, 12)]:
    x = np.random.default_rng(0).random((rows, cols), "f4")
    args = x, x[0], 1 / rows
    np.testing.assert_allclose(tk.jit(scaled, strict=True)(*args), scaled(*args), 1e-5)
if len(sys.argv) > 1:
    assert all((tk.jit(other)(x) == other(x)).all() for _ in range(2))
    try:
        tk.jit(other, strict=True)(x)
    except tk.VariantNotBuiltError:
        print("refused", "numba" in sys.modules)
"""
AT_NEW_SHAPES = "import sys; sys.argv.append('new'); exec(open('script.py').read())"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jitted")
    (folder / "script.py").write_text(SCRIPT)
    assert run_command("record", "-o", "m.toml", "--", "script.py", cwd=folder).returncode == 0
    return folder


def check_script(done, has_numba=(True, False)):
    assert done.stdout in [f"refused {each}\n" for each in has_numba], done.stderr
    assert done.stderr.count("is not built, and runs on NumPy") == 1, done.stderr


@pytest.mark.xdist_group("jitted")
@pytest.mark.slow
def test_under_a_manifest(folder):
    assert (folder / "m.toml").read_text().startswith("format = 2")
    check_script(run_python(AT_NEW_SHAPES, check=False, cwd=folder, TILEKERN_MANIFEST="m.toml"))


@pytest.mark.xdist_group("jitted")
@pytest.mark.skipif(sys.platform != "linux", reason="wheels are built on Linux")
@pytest.mark.slow
def test_from_a_wheel_at_new_shapes_without_numba(folder):
    from tilekern._runtime.cpu import runnable_cpus

    built = run_command("build", "m.toml", "-o", "dist", "--cpu", runnable_cpus()[0], cwd=folder)
    assert built.returncode == 0, built.stderr
    subprocess.run(
        [sys.executable, "-m", "zipfile", "-e", *folder.glob("dist/*.whl"), folder], check=True
    )
    source = f"assert 'trimmed' in tk.__version__; {AT_NEW_SHAPES}"
    check_script(run_python(source, check=False, cwd=folder), [False])


LOOPS = """
import sys
import numpy as np, tilekern as tk

@tk.jit
def settle(u, k, a, b, rounds):
    top = u.max()
    for n in range(rounds):
        u[1:] = (u[:-1] * k + 2) * a + u[1:] * b - top / (n + 1)
        u[n % 5] = u[0]
    for n in range(rounds):
        u = u[u > -1e30] * 0.5
    while abs(u).max() > 1e-9:
        u = u * 0.5
    return u

for args in [(2, 0.1, 0.1, 2)] if len(sys.argv) < 2 else [(3, 0.1, 0.2, 300)] * 3:
    assert settle(np.ones(999), *args).tobytes() == settle.__wrapped__(np.ones(999), *args).tobytes()
"""


def test_a_short_recording_serves_a_long_run_with_other_numbers(tmp_path):
    (tmp_path / "script.py").write_text(LOOPS)
    assert run_command("record", "-o", "m.toml", "--", "script.py", cwd=tmp_path).returncode == 0
    assert run_python(AT_NEW_SHAPES, cwd=tmp_path, TILEKERN_MANIFEST="m.toml").stderr == ""


def test_a_group_that_is_not_built_runs_every_op_on_numpy(rng):
    """Those that NumPy lacks need their own kernels."""
    for name, op in OPS.items():
        function = getattr(np, name, None)
        if function and name != "astype":
            count = (
                3 if name in ("where", "clip") else sum(e.default is REQUIRED for e in op.inputs)
            )
            args = [*rng.integers(1, 5, (count, 300))]
            if op.accepts(DTYPES["float64"]) and name != "ldexp":
                args = [each / 4 for each in args]
            with jit_harness.on_numpy():
                got = tk.jit(lambda f, *args: f(*args))(function, *args)
            np.testing.assert_allclose(got, function(*args), 1e-12, err_msg=name, strict=True)


def test_a_recording_sees_a_warm_function_and_needs_format_2_only_for_groups(tmp_path):
    jitted, x = tk.jit(lambda v: v * 2 + 1), np.ones(9)
    for call, version in (lambda: tk.add(x, x), 1), (lambda: jitted(x), 2):
        call(), call()
        with tk.record() as used:
            call()
        used.save(tmp_path / "m.toml")
        assert (tmp_path / "m.toml").read_text().startswith(f"format = {version}")
        assert len(read_manifests([tmp_path / "m.toml"], by_any_name())[0].groups) == version - 1


GROUP = """
    format = 2
    [[groups]]
    steps = [
        { op = "operand", type = "float32", is_kept = false },
        { op = "round", args = [0], decimals = 1 },
    ]
    results = [[1, "float32"]]
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"round"', "\"__import__('os')\""),
        ('"round"', '"cumsum"'),
        ('"round"', '"os.path:join()"'),
        ("args = [0]", "args = [1]"),
        ("args = [0]", "args = [0, 0]"),
        ("args = [0]", "args = [-1]"),
        ("args = [0]", "args = [0], part = 3"),
        ("decimals = 1", "decimals = 'x'"),
        ("decimals = 1", "careful = 1"),
        ('type = "float32"', 'type = "object"'),
        ('type = "float32"', 'type = "complex64"'),
        ('type = "float32"', 'type = "python int"'),
        ("is_kept = false", "is_kept = []"),
        ('[[1, "float32"]]', '[[2, "float32"]]'),
        ('[[1, "float32"]]', "[]"),
        ("[[groups]]", "[groups]"),
        ("format = 2", "format = 1"),
    ],
)
def test_a_malformed_group(old, new, tmp_path):
    path = tmp_path / "m.toml"
    path.write_text(textwrap.dedent(GROUP))
    assert read_manifests([path], by_any_name())[0].groups
    path.write_text(textwrap.dedent(GROUP).replace(old, new))
    with pytest.raises(ValueError, match=r"m\.toml: .*group"):
        read_manifests([path], by_any_name())
