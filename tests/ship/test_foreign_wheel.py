"""A wheel for aarch64 that is built on x86-64. TILEKERN_TEST_ARM64 names a folder for `.ci/on-arm64`."""

import os
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import run_command, run_python

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="builds on x86-64 Linux"
)

EMULATOR = Path(__file__).parents[2] / ".ci/on-arm64"
SCRIPT = """
import hashlib, math, sys
import numpy as np, tilekern as tk

@tk.jit(strict=True)
def normed(x):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5)

def track(x, state):
    for i in range(len(x)):
        state[:] = 0.9 * state + np.exp(x[i]) * state[::-1] / math.hypot(state @ state, 9)
    return state

tk.set_num_threads(3)
for rows in 5, 1100:  # The larger is shared among threads, and its result is in mapped pages.
    x = np.random.default_rng(0).random((rows, 1000), "f4")
    for each in tk.add(x.astype("f2"), x[0]), tk.exp(x.T), tk.sum(x, 0), tk.matmul(x, x[:5].T), normed(x):
        print(hashlib.sha256(each.tobytes()).hexdigest())

# A loop has the bits of the NumPy and the C library that it runs with.
args = lambda: (np.linspace(0, 1, 500), np.ones(20))
assert tk.jit(track)(*args()).tobytes() == track(*args()).tobytes()
assert tk.explain(tk.jit(track), *args()).loops[0].is_compiled
assert "trimmed" not in tk.__version__ or "llvmlite" not in sys.modules
"""
# What the compiled code has taken from the process that built it.
ASSUMED = "from tilekern._runtime.platform import abi; print(abi()[::2])"


def emulated(source, cwd):
    command = EMULATOR, os.environ["TILEKERN_TEST_ARM64"], "-c", source
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, "not built" in done.stderr) == (0, False), done.stderr
    return done.stdout


@pytest.mark.skipif("TILEKERN_TEST_ARM64" not in os.environ, reason="needs the emulator")
def test_it_has_the_hosts_bits_under_the_emulator(tmp_path):
    assert emulated(ASSUMED, EMULATOR.parents[1]) == run_python(ASSUMED).stdout
    (tmp_path / "app.py").write_text(SCRIPT)
    recorded = run_command("record", "-o", "m.toml", "--", "app.py", cwd=tmp_path)
    assert recorded.returncode == 0, recorded.stderr
    arguments = "m.toml", "-o", "dist", "--arch", "aarch64"
    linker = Path(os.environ["TILEKERN_TEST_ARM64"], "ld")
    built = run_command("build", *arguments, cwd=tmp_path, LD=linker)
    assert built.returncode == 0, built.stderr

    (wheel,) = tmp_path.glob("dist/*-manylinux_2_17_aarch64.whl")
    command = sys.executable, "-m", "auditwheel", "show", wheel
    audit = subprocess.run(command, capture_output=True, text=True)
    assert '"manylinux_2_17_aarch64"' in audit.stdout, audit
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert "_aarch64" in next(tmp_path.glob("*/WHEEL")).read_text()
    got = emulated("import app; assert 'trimmed' in app.tk.__version__", tmp_path)
    assert got.split() == recorded.stdout.split()[:10]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([], {"PATH": "", "LD": ""}, "install the package binutils-aarch64-linux-gnu"),
        ([], {"LD": "false"}, "'false' cannot link for it"),
        (["--cpu", "x86-64-v3"], {}, "is not known for --arch aarch64"),
    ],
)
def test_what_stops_it_before_anything_is_compiled(arguments, settings, message, tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nadd = ["int8"]')
    arguments = "m.toml", "-o", "dist", "--arch", "arm64", *arguments
    done = run_command("build", *arguments, cwd=tmp_path, TILEKERN_CACHE_DIR="cache", **settings)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["m.toml"]
