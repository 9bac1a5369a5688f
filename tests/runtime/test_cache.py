"""Whatever is wrong with the disk cache, the worst that follows is a compilation."""

import concurrent.futures
import os
import shutil

import pytest
from support import on_posix, on_x86, run_python

pytestmark = pytest.mark.xdist_group("cache")  # so that `original` is made once

ADD = """
import sys
assert tk.add(np.float32([1]), np.float32([2])) == 3
print("compiled" if "numba" in sys.modules else "cached")
"""
# Where a test needs an empty cache: a call compiles the runtime too, which takes five times as long.
ONE_KERNEL = """
import sys
from tilekern._ir.dtypes.table import DTYPES
from tilekern._runtime.registry import address_of
from tilekern._schedule.needs import converting_kernels
assert address_of(converting_kernels(DTYPES["int8"], DTYPES["int32"])[0])
print("compiled" if "numba" in sys.modules else "cached")
"""


def outcome(cache, before="", work=ONE_KERNEL, **environment):
    return run_python(before + work, TILEKERN_CACHE_DIR=cache, **environment).stdout.strip()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache") / "not yet" / "a café"
    assert outcome(cache, "import os; os.umask(0)") == "compiled"
    assert outcome(cache, "import os; os.umask(0)", ADD) == "compiled"
    return cache


@pytest.fixture
def cache(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def test_a_second_process_does_not_import_numba():
    source = """
        import sys
        x = np.ones((1024, 1024), "f4")
        assert (tk.add(x.astype("f2"), 1.5) == 2.5).all() and not tk.argmax(x, 0).any()
        assert (tk.multiply(x.reshape(-1, 4), np.float32([1, 2, 3, 4]))[:, 3] == 4).all()
        assert tk.jit(lambda x: (x * 2 + 1).sum(-1))(x)[0] == 3072
        print(sorted({"numba", "ml_dtypes"} & set(sys.modules)))
        """
    run_python(source)
    assert run_python(source).stdout == "[]\n"


@on_posix
def test_only_its_owner_can_write_it(original):
    assert not any(path.stat().st_mode & 0o022 for path in (original, *original.rglob("*")))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-40]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"ELF", b"ELG")),
        lambda file: shutil.copy(next(file.parent.glob("runtime*")), file),
        pytest.param(lambda file: file.chmod(0o666), marks=on_posix),
    ],
)
def test_a_damaged_or_untrusted_file_is_compiled_again(damage, cache):
    damage(*cache.glob("*/add*"))
    assert [outcome(cache, work=ADD), outcome(cache, work=ADD)] == ["compiled", "cached"]


@pytest.mark.parametrize("folder", [lambda cache: cache, lambda cache: next(cache.iterdir())])
@on_posix
def test_a_folder_that_others_can_write_is_not_used(folder, cache):
    folder(cache).chmod(0o775)
    done = run_python(ONE_KERNEL, TILEKERN_CACHE_DIR=cache)
    assert done.stdout == "compiled\n"
    assert done.stderr.count("chmod go-w") == 1


@on_posix
def test_another_users_cache_is_not_used(cache):
    if os.geteuid() == 0:
        os.chown(cache, 4242, -1)
    assert outcome(cache, "import os; os.geteuid = lambda: 4343") == "compiled"


def test_a_read_only_cache_serves_hits(cache):
    paths = [cache, *cache.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    changed = [path.stat().st_mtime_ns for path in paths]
    assert outcome(cache, work=ADD) == "cached"
    assert changed == [path.stat().st_mtime_ns for path in paths]


def test_a_cache_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert outcome(tmp_path / "file" / "cache") == "compiled"


@on_posix
def test_a_full_disk(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert outcome(tmp_path, full, PYTHONDONTWRITEBYTECODE=1) == "compiled"
    assert not list(tmp_path.glob("*/*"))


def test_a_writer_killed_midway(tmp_path):
    kill = "import os, pathlib; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)"
    assert run_python(kill + ONE_KERNEL, check=False, TILEKERN_CACHE_DIR=tmp_path).returncode in (
        9,
        -9,
    )
    assert list(tmp_path.glob("*/*.draft"))
    assert [outcome(tmp_path), outcome(tmp_path)] == ["compiled", "cached"]


def test_racing_writers(tmp_path):
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        assert "compiled" in pool.map(outcome, [tmp_path] * 5)
    assert outcome(tmp_path) == "cached"
    assert not list(tmp_path.glob("*/*.draft"))


def test_other_versions_share_the_directory(cache):
    other = "import llvmlite; llvmlite.__version__ += '+other'"
    assert [outcome(cache, other), outcome(cache, other)] == ["compiled", "cached"]
    assert outcome(cache) == "cached"


@on_x86
def test_other_cpus_share_the_directory(cache):
    assert outcome(cache, TILEKERN_CPU="nehalem") == "compiled"
    assert [outcome(cache, TILEKERN_CPU="nehalem"), outcome(cache)] == ["cached", "cached"]


@on_x86
def test_a_named_cpu_is_the_same_on_another_host(tmp_path):
    host = """
import llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features["sha"] = not features["sha"]
llvm.get_host_cpu_features, llvm.get_host_cpu_name = lambda: features, lambda: "nehalem"
"""
    assert outcome(tmp_path, TILEKERN_CPU="nehalem") == "compiled"
    assert outcome(tmp_path, host, TILEKERN_CPU="nehalem") == "cached"
