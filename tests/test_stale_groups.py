"""Manifests whose groups were recorded by a release that cut jitted functions differently."""

import os
import tomllib
import zipfile
from pathlib import Path

import pytest
from support import on_linux, run_command, run_python

from tilekern._runtime.cpu import runnable_cpus

DATA = Path(__file__).with_name("data")
OLD, SCRIPT = DATA / "79c42c8_manifest.toml", DATA / "recorded_script.py"
WITH_OTHER_GROUPS = f"""
import runpy, sys
x = runpy.run_path({str(SCRIPT)!r})["x"]
for function in lambda v: np.sqrt(v) * 3, lambda v: (v - 1) * v:
    for strict in True, False, True:
        assert (tk.jit(function, strict=strict)(x) == function(x)).all()
print("numba" in sys.modules)
"""


def assert_warned_once(done):
    (warning,) = done.stderr.splitlines()
    assert "runs on NumPy" in warning
    assert "record again" in warning


def test_a_missing_group_runs_on_numpy_with_one_warning_even_if_strict():
    assert_warned_once(run_python(WITH_OTHER_GROUPS, TILEKERN_MANIFEST=OLD))


def test_a_new_recording_states_its_grouping_and_so_stays_strict(tmp_path):
    new = tmp_path / "new.toml"
    assert run_command("record", "-o", new, "--", SCRIPT).returncode == 0
    document = tomllib.loads(new.read_text())
    assert (document["format"], document["grouping"]) == (2, 2)
    done = run_python(WITH_OTHER_GROUPS, check=False, TILEKERN_MANIFEST=new)
    assert "VariantNotBuiltError" in done.stderr.splitlines()[-1]
    both = f"{new}{os.pathsep}{OLD}"
    assert_warned_once(run_python(WITH_OTHER_GROUPS, TILEKERN_MANIFEST=both))


@on_linux
@pytest.mark.slow
def test_a_wheel_remembers_that_its_groups_are_stale(tmp_path):
    built = run_command("build", OLD, "-o", "dist", "--cpu", runnable_cpus()[0], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).extractall(tmp_path)
    done = run_python("assert 'trimmed' in tk.__version__" + WITH_OTHER_GROUPS, cwd=tmp_path)
    assert_warned_once(done)
    assert done.stdout == "False\n"
