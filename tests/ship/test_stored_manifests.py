"""Stored manifests: one of a release that cut jitted functions differently, and one of this release."""

import zipfile
from pathlib import Path

import pytest
from support import on_linux, run_command, run_python

from tilekern._runtime.cpu import runnable_cpus

DATA = Path(__file__).parents[1] / "data"
OLD, SCRIPT = DATA / "79c42c8_manifest.toml", DATA / "recorded_script.py"
WITH_ANOTHER_GROUP = f"""
import runpy, sys
x, function = runpy.run_path({str(SCRIPT)!r})["x"], lambda v: np.sqrt(v) * 3
for _ in range(2):
    assert (tk.jit(function)(x) == function(x)).all()
try:
    tk.jit(function, strict=True)(x)
except tk.VariantNotBuiltError as error:
    print("record again" in str(error), "numba" in sys.modules)
"""


def assert_warned_once(done):
    (warning,) = done.stderr.splitlines()
    assert "runs on NumPy" in warning
    assert "record again" in warning


def test_a_missing_group_says_to_record_again():
    done = run_python(WITH_ANOTHER_GROUP, TILEKERN_MANIFEST=OLD)
    assert_warned_once(done)
    assert done.stdout.startswith("True")


def test_a_missing_loop_is_reported_though_the_manifest_has_none():
    source = """
        def halve(x):
            for n in range(len(x)):
                x[n] /= 2
        tk.jit(halve, strict=True)(np.ones(9999))
    """
    done = run_python(source, check=False, TILEKERN_MANIFEST=OLD)
    assert "VariantNotBuiltError: jit: the loop at line" in done.stderr


@on_linux
@pytest.mark.slow
def test_its_wheel_runs_the_groups_that_still_occur(tmp_path):
    built = run_command("build", OLD, "-o", "dist", "--cpu", runnable_cpus()[0], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).extractall(tmp_path)
    done = run_python("assert 'trimmed' in tk.__version__" + WITH_ANOTHER_GROUP, cwd=tmp_path)
    assert_warned_once(done)
    assert done.stdout == "True False\n"


PINNED, PINNED_SCRIPT = DATA / "pinned_manifest.toml", DATA / "pinned_script.py"


@pytest.mark.parametrize("is_oldest_cpu", [False, True])
def test_a_recording_is_as_it_was_on_any_cpu_and_python(is_oldest_cpu, tmp_path):
    """If groups or loops are meant to change, record the file again and raise `GROUPING`."""
    cpu = {"TILEKERN_CPU": runnable_cpus()[-1], "TILEKERN_NUM_THREADS": 1} if is_oldest_cpu else {}
    done = run_command("record", "-o", tmp_path / "m.toml", "--", PINNED_SCRIPT, **cpu)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "m.toml").read_text() == PINNED.read_text()


def test_the_stored_recording_serves_this_python():
    source = f"import runpy; runpy.run_path({str(PINNED_SCRIPT)!r})"
    assert run_python(source, TILEKERN_MANIFEST=PINNED).stderr == ""
