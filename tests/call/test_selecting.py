"""Recording, TILEKERN_MANIFEST, and which kernels a selection needs."""

import threading
import tomllib

import numpy as np
import pytest
from support import DTYPES, broadcastable, on_posix, random_shape, relaid, run_command, run_python

import tilekern as tk
from tilekern._call.dry_run import dry_run
from tilekern._call.selecting import dtypes_of
from tilekern._ir.catalog import FUNCTIONS, OPS
from tilekern._runtime import registry
from tilekern._schedule.planning import kernels_in
from tilekern._ship.compiling import contents_of
from tilekern._ship.selection import Selection

X = np.ones(5, "f4")
blend = tk.fuse(lambda a, b, t: a * (1 - t) + b * t if t > 0 else a**b)
mixed = tk.fuse(lambda a, b, c: a // (b + 1) + (3 if c > b else c * 2) * 2 + (a < 300) + abs(c) / b)


def test_record_sees_warm_calls_and_other_threads(tmp_path):
    tk.add(X, X), tk.subtract(X, X)
    with tk.record() as recording:
        thread = threading.Thread(target=tk.add, args=(X, X))
        thread.start()
        thread.join()
        tk.multiply(X.astype("i4"), 0.5)
        tk.divide(X.astype("i2"), 2**60)
        tk.less(X, 1, out=np.zeros(5, bool), where=X > 0)
        tk.max_with_index(X, out=(np.zeros(()), np.zeros((), "i4")))
        tk.explain(tk.hypot, X, X)
        blend(X, X, 0.5)
    tk.minimum(X, X)
    recording.save(tmp_path / "used.toml")
    assert (tmp_path / "used.toml").read_text() == (
        'format = 1\n\n[ops]\nadd = ["float32"]\ndivide = ["int16"]\nless = ["float32"]\n'
        'max_with_index = ["float32", "float64"]\nmultiply = ["float64", "int32"]\n\n'
        '[fused]\n"test_selecting:blend" = ["float32"]\n'
    )


def test_a_fused_function_without_an_import_path(tmp_path):
    with tk.record() as recording:
        tk.fuse(lambda x: x + 17)(X)
    with pytest.warns(UserWarning, match="no import path.*top level of a module"):
        recording.save(tmp_path / "used.toml")


def test_the_search_for_an_import_path_asks_nothing_of_other_objects(tmp_path, monkeypatch):
    class Proxy:
        __module__ = None  # not a string, as in some of Cython's types

        def __getattribute__(self, name):
            raise RuntimeError(name)

    monkeypatch.setitem(globals(), "proxy", Proxy())
    monkeypatch.setitem(globals(), "shifted", tk.fuse(lambda x: x + 18))
    with tk.record() as recording:
        globals()["shifted"](X)
    recording.save(tmp_path / "used.toml")
    assert '"test_selecting:shifted"' in (tmp_path / "used.toml").read_text()


@on_posix
def test_the_record_command(tmp_path):
    (tmp_path / "app.py").write_text(
        "import os, subprocess, sys, numpy as np, tilekern as tk\n"
        "x = np.ones(3, sys.argv[1])\n"
        "tk.add(x, x)\n"
        "if len(sys.argv) > 2:\n"
        "    subprocess.run([sys.executable, __file__, 'i1'])\n"
        "    if not os.fork():\n"
        "        tk.argmax(x), os._exit(0)\n"
        "    os.wait(), sys.exit(7)\n"
    )
    for command in (["app.py"], ["-m", "app"]):
        assert (
            run_command(
                "record", "-o", "used.toml", "--", *command, "f4", "-o", cwd=tmp_path
            ).returncode
            == 7
        )
        used = tomllib.loads((tmp_path / "used.toml").read_text())
        assert used == {"format": 1, "ops": {"add": ["float32", "int8"], "argmax": ["float32"]}}
    assert run_command("record", "-o", "used.toml", "--", "absent.py", cwd=tmp_path).returncode == 2
    assert tomllib.loads((tmp_path / "used.toml").read_text()) == used
    assert (
        "cannot be written"
        in run_command("record", "-o", "no/folder", "--", "app.py", cwd=tmp_path).stderr
    )


@on_posix
def test_the_record_command_fails_if_it_leaves_a_function_out(tmp_path):
    (tmp_path / "app.py").write_text("import tilekern as tk\ntk.add(tk.fuse(lambda x: -x)([1]), 1)")
    done = run_command("record", "-o", "used.toml", "--", "app.py", cwd=tmp_path)
    assert (done.returncode, "no import path" in done.stderr) == (2, True)
    assert "add" in (tmp_path / "used.toml").read_text()


@pytest.mark.slow
def test_warm_and_cache_clear(tmp_path):
    (tmp_path / "m.toml").write_text('[ops]\nadd = ["int8"]')
    cache = {"TILEKERN_CACHE_DIR": tmp_path}
    assert run_command("warm", tmp_path / "m.toml", **cache).returncode == 0
    run_python(
        """
        import sys
        x = np.ones((999, 999), "i1")
        assert (tk.add(x.T, x[0], out=x.copy(), where=x > 0) == tk.add(1, x[::-1])).all()
        assert "numba" not in sys.modules
        """,
        **cache,
    )
    assert run_command("cache", "clear", **cache).stdout.startswith("removed")
    assert [path.name for path in tmp_path.iterdir()] == ["m.toml"]


def random_call(rng, name, function, listed):
    shape = random_shape(rng, rng.choice([30, 3000, 200_000], p=[0.5, 0.45, 0.05]))

    def array(shape, dtypes=listed):
        return relaid(rng, np.zeros(shape, rng.choice(dtypes)))

    def operand():
        numbers = [True, 1, 0.5, 1j, 2**63, -1, 200]
        return numbers[rng.integers(7)] if rng.random() < 0.25 else array(broadcastable(rng, shape))

    op, indices = function._op, ["i1", "u2", "i4", "i8"]
    names, kwargs = {each.name for each in op.parameters}, dict(rng.choice(op.settings))
    kwargs = {key: each for key, each in kwargs.items() if key in names}
    for n, each in enumerate(op.inputs):
        if n in op.indices:
            kwargs[each.name] = 1 if n in op.scalars else array(shape, indices)
        elif n in op.masks:
            kwargs[each.name] = (
                array(broadcastable(rng, shape), ["bool"]) if n == 0 or rng.random() < 0.3 else True
            )
        elif n in op.optional and rng.random() < 0.5:
            kwargs[each.name] = None
        elif n in op.scalars and op.reduces:
            kwargs[each.name] = [1, 0.5, array(())][rng.integers(3)]
        else:
            kwargs[each.name] = array(shape) if op.reduces and not n else operand()
    if "axis" in names and shape:
        kwargs["axis"] = int(rng.integers(len(shape)))
    if "out" in names and rng.random() < 0.5:
        kept = np.zeros(shape, bool).any(kwargs.get("axis")).shape if "keepdims" in names else shape
        first = len(op.inputs)
        kwargs["out"] = tuple(
            array(kept, indices if first + n in op.indices else [*listed, "bool"])
            for n in range(op.results)
        )
        if "casting" in names and rng.random() < 0.3:
            kwargs["where"] = array(broadcastable(rng, shape), ["bool"])
    if "dtype" in names and (name == "astype" or rng.random() < 0.2):
        kwargs["dtype"] = str(rng.choice(listed))
    kwargs |= {"casting": "unsafe"} if "casting" in names else {}
    return [kwargs.pop(each.name) for each in op.parameters[: op.positional_only]], kwargs


@pytest.mark.parametrize(
    "name",
    [*(name for name in OPS if name != "top_k"), "test_selecting:blend", "test_selecting:mixed"],
)
def test_a_build_has_every_kernel_that_its_calls_plan(name, monkeypatch, request):
    rng = np.random.default_rng([*name.encode()])
    function, planned, built = FUNCTIONS.get(name) or globals()[name.partition(":")[2]], 0, set()
    monkeypatch.setattr(registry, "is_warmed", lambda name: True)
    monkeypatch.setattr(registry, "is_ready", lambda kernel: kernel.name in built)
    for _ in range(4 if request.config.getoption("full") else 1):
        listed = [*rng.choice(DTYPES, 2).tolist(), str(rng.choice(["int32", "uint8"])), "float16"]
        listed = listed[rng.integers(1, 3) :]
        contents = contents_of(Selection({name: frozenset(listed)}), lambda name: function._op)
        built = {each for group in contents.kernels.values() for each in group}
        for _ in range(60 if name in OPS else 200):
            try:
                run = dry_run(function, *random_call(rng, name, function, listed))
            except (TypeError, OverflowError, ValueError):
                continue
            if dtypes_of(run.call, run.graph) <= set(listed):
                planned += 1
                assert {each.name for each in kernels_in(run.tiles.planned.plan)} <= built, listed
    assert planned
