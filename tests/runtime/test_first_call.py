"""Loading and compiling go on under interrupts, forks, upgrades and unusual processes."""

import os
import shutil
from pathlib import Path

import pytest
from support import on_linux, on_posix, run_python

import tilekern as tk


@on_posix
@pytest.mark.slow
def test_an_interrupt_at_any_time(tmp_path):
    """Signals keep coming through a cold first call, and through each later compilation."""
    run_python(
        """
        import signal
        x, is_armed, interrupts = np.float32([1, 2]), False, 0
        def interrupt(*_):
            if is_armed:
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        for name in ("add", "multiply", "argmax"):
            for delay in 1e-5 * 1.15 ** np.arange(99):
                try:
                    is_armed = True
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    getattr(tk, name)(*[x] * (1 + (name != "argmax")))
                    is_armed = False
                    break
                except KeyboardInterrupt:
                    is_armed, interrupts = False, interrupts + 1
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert interrupts > 60, interrupts
        assert (tk.add(x, x).tolist(), tk.multiply(x, x).tolist(), tk.argmax(x)) == ([2, 4], [1, 4], 1)
        """,
        TILEKERN_CACHE_DIR=tmp_path,
    )


@on_posix
def test_an_interrupt_at_any_line():
    """Each child process stops a first call at another line of those that the caller's thread runs."""
    source = """
        import os, sys
        x = np.ones((600, 600), "f4")
        def calls():
            assert (tk.add(x, 1.5, out=(x.copy(),)) == 2.5).all() and not tk.argmax(x, 0).any()
        def is_stopped_at(line):
            count = iter(range(line, -1, -1))
            def trace(frame, event, value):
                if not next(count, 1):
                    raise KeyboardInterrupt
                return trace
            try:
                sys.settrace(trace)
                calls()
            except KeyboardInterrupt:
                return True
            finally:
                sys.settrace(None)
                calls()
            return False
        import llvmlite.binding
        for n in range(1, 999):
            if (child := os.fork()) == 0:
                os._exit(0 if is_stopped_at(n * n) else 7)
            if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
                break
        assert (status, n > 20) == (7, True), (status, n)
        """
    run_python(source, TILEKERN_NUM_THREADS=2)


@on_posix
@pytest.mark.slow
def test_a_fork_while_numba_needs_the_logging_lock(tmp_path):
    run_python(
        """
        import logging, os, sys, threading, time
        importing, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)
        def pause(event, args):
            if event == "import" and args[0].startswith("numba.") and not importing.is_set():
                importing.set(), forking.wait(), time.sleep(0.2)
        sys.addaudithook(pause)
        threading.Thread(target=tk.add, args=(1, 2)).start()
        importing.wait()
        if (child := os.fork()) == 0:
            os._exit(int(tk.multiply(2, 3)))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 6
        """,
        TILEKERN_CACHE_DIR=tmp_path,
    )


@on_linux
def test_loading_where_free_pages_are_far_apart():
    run_python(
        """
        import ctypes, mmap
        x = np.float32([1, 2])
        tk.add(x, x)
        holes = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(3)]
        large, filling = np.empty(2**32, "u1"), []
        for name in ("hypot", "power", "arctan2"):
            for _ in range(20_000):
                filling.append(mmap.mmap(-1, mmap.PAGESIZE))
                if ctypes.addressof(ctypes.c_char.from_buffer(filling[-1])) < large.ctypes.data:
                    break
            holes.pop().close()
            assert np.allclose(getattr(tk, name)(x, x), getattr(np, name)(x, x))
        """
    )


@on_linux
def test_where_executable_memory_is_forbidden():
    source = """
        import ctypes
        if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE, since Linux 6.3
            raise SystemExit(77)
        tk.add(1, 2)
        """
    done = run_python(source, check=False)
    if done.returncode == 77:
        pytest.skip("this kernel cannot forbid it")
    assert done.returncode == 1
    assert "forbidden to make memory executable" in done.stderr
    assert "trimmed wheel" in done.stderr


@on_posix
@pytest.mark.slow
def test_without_a_home_directory(tmp_path):
    source = """
        import os, pwd, runpy, sys
        for name in ("HOME", "XDG_CACHE_HOME", "TILEKERN_CACHE_DIR"):
            os.environ.pop(name, None)
        pwd.getpwuid = lambda uid: {}[uid]
        assert tk.add(1, 2) == 3
        sys.argv[1:] = ["info"]
        runpy.run_module("tilekern", run_name="__main__")
        """
    assert "no home directory" in run_python(source, cwd=tmp_path).stdout
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.slow
def test_an_upgrade_never_gets_the_old_kernels(is_zipped, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    for release in ("old", "new"):
        shutil.copytree(Path(tk.__file__).parent, tmp_path / release / "tilekern", ignore=ignore)
    rule = tmp_path / "new/tilekern/ops/arithmetic.py"
    rule.write_text(rule.read_text().replace("return a + b", "return a - b"))
    for release in ("old", "new"):
        shutil.make_archive(tmp_path / release, "zip", tmp_path / release)
    settings = {
        "cwd": tmp_path,
        "PYTHONPATH": tmp_path / ("old.zip" if is_zipped else "old"),
        "PYTHONDONTWRITEBYTECODE": 1,
        "TILEKERN_CACHE_DIR": tmp_path / "cache",
    }
    if is_zipped:
        run_python("assert tk.add(5, 3) == 8", **settings)
        shutil.copy(tmp_path / "new.zip", tmp_path / "old.zip")
    else:
        upgrade = "import shutil; tk.add; shutil.copytree('new', 'old', dirs_exist_ok=True)"
        run_python(f"{upgrade}; assert tk.add(5, 3) == 8", **settings)
    run_python("assert tk.add(5, 3) == 2", **settings)


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """A copy of the package, as a build leaves it."""
    folder = tmp_path_factory.mktemp("seeded")
    ignored = shutil.ignore_patterns("__pycache__", "seeded")
    shutil.copytree(Path(tk.__file__).parent, folder / "tilekern", ignore=ignored)
    run_python("from tilekern._tools.packaging.seeding import write_seed; write_seed()", cwd=folder)
    return folder


def runtime_compiled_by(folder, cache):
    source = """
        x = np.ones((600, 600), "f4")
        assert tk.add(x, x, x.copy(), where=x > 0).sum() == 720_000 and tk.sum(x) == 360_000
        assert tk.add(x[0], x[0]).sum() == 1200 and tk.matmul(x[0], x[0]) == 600
        assert tk.jit(lambda x: x + x)(x).sum() == 720_000
        """
    run_python(source, cwd=folder, TILEKERN_CACHE_DIR=cache)
    return {each.stem for each in cache.glob("*/runtime_*.kernel")}


@pytest.mark.slow
@pytest.mark.xdist_group("seed")
def test_the_seed_has_the_whole_runtime(seeded, tmp_path):
    assert runtime_compiled_by(seeded, tmp_path) == set()


@pytest.mark.slow
@pytest.mark.xdist_group("seed")
def test_a_seed_that_does_not_fit_is_ignored(seeded, tmp_path):
    copy = shutil.copytree(seeded, tmp_path / "copy")
    (walk,) = copy.glob("tilekern/_runtime/seeded/*/runtime_walk.kernel")
    walk.write_bytes(walk.read_bytes()[:-9])
    assert runtime_compiled_by(copy, tmp_path / "first") == {"runtime_walk"}
    with (copy / "tilekern/_runtime/compiled/entry.py").open("a") as file:
        file.write("# An edit.\n")
    assert "runtime_enter" in runtime_compiled_by(copy, tmp_path / "second")


@pytest.mark.slow
@pytest.mark.xdist_group("seed")
@pytest.mark.parametrize("offset", ["HEADER", "CALLEE_OFFSET", "_TUPLE_ITEMS"])
def test_a_seed_is_for_one_layout_of_objects(offset, seeded):
    source = f"""
        from tilekern._runtime import platform, seed
        assert seed.read("runtime_enter")
        platform.{offset} += 8
        seed._fingerprint.cache_clear()
        assert not seed.read("runtime_enter")
        """
    run_python(source, cwd=seeded)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("", None),
        ("del numba.core.typed_passes.PreLowerStripPhis", "AttributeError"),
        (
            "Expr.inplace_binop = lambda _, __, *rest, **more: Expr.binop(sub, *rest, **more)",
            "probe gave",
        ),
    ],
)
def test_a_newer_numba_is_checked(change, complaint, tmp_path):
    source = f"""
        import numba.core.typed_passes
        from operator import sub
        from tilekern._kernels.tile import Template
        from tilekern._runtime import cpu, registry
        numba.__version__, Expr = "0.99.0rc1", numba.core.ir.Expr
        {change}
        assert registry.compiled(Template("one", lambda target: lambda a: a + 1), cpu.current_target())
        """
    done = run_python(source, check=not complaint, TILEKERN_CACHE_DIR=tmp_path)
    if complaint:
        message = done.stderr.splitlines()[-1]
        assert message.startswith("RuntimeError: tilekern does not work with Numba 0.99.0rc1")
        assert complaint in message
        assert "pip install 'numba<" in message
