"""The kernels that run between groups: a manifest lists those that were asked for."""

import tomllib

import pytest
from support import run_command, run_python

import tilekern as tk
from tilekern._ir.catalog import by_any_name
from tilekern._kernels.analysis.selecting import KERNELS
from tilekern._runtime.tasks import is_built
from tilekern._ship.compiling import BETWEEN, contents_of
from tilekern._ship.manifests.reading import read_manifests

PICK = """
import numpy as np, tilekern as tk
from tilekern._runtime import registry

def pick(size, dtype):
    x, mask = np.arange(size, dtype=dtype), np.arange(size) % 50 == 0
    assert (tk.jit(lambda x, mask: x[mask], strict=True)(x, mask) == x[mask]).all()
    print(*sorted(name for name in registry._addresses if name.startswith("compact")))
"""


def test_the_full_package_has_them_all():
    assert all(map(is_built, KERNELS))


def test_a_small_run_lists_what_a_large_one_starts_and_numpy_does_the_rest(tmp_path):
    (tmp_path / "app.py").write_text(PICK + "pick(1000, 'f4')")
    assert run_command("record", "-o", "m.toml", "--", "app.py", cwd=tmp_path).returncode == 0
    listed = tomllib.loads((tmp_path / "m.toml").read_text())["kernels"]
    assert listed == ["compact_0", "compact_4", "count_selected"]
    source = PICK + "pick(99_999, 'f8'), pick(99_999, 'f4')"
    assert run_python(source, cwd=tmp_path, TILEKERN_MANIFEST="m.toml").stdout == "\ncompact_4\n"


def test_a_build_has_only_those_listed_and_skips_an_unknown_one(tmp_path):
    (path := tmp_path / "m.toml").write_text('format = 3\nkernels = ["gather_rows", "gone"]')
    contents = contents_of(read_manifests([path], by_any_name())[0], by_any_name().__getitem__)
    assert contents.kernels[BETWEEN].keys() & {each.name for each in KERNELS} == {"gather_rows"}
    assert contents.skipped == ["'gone': no such kernel"]
    path.write_text("format = 3\nkernels = [1]")
    with pytest.raises(ValueError, match="kernels must be a list of names"):
        read_manifests([path], by_any_name())


def test_an_op_that_has_no_kernels_is_not_reported_as_skipped(tmp_path):
    with tk.record() as recording:
        tk.sort([2.0, 1.0])
    recording.save(path := tmp_path / "m.toml")
    selection = read_manifests([path], by_any_name())[0]
    assert not contents_of(selection, by_any_name().__getitem__).skipped
