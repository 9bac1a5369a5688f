"""`explain`, `variants`, the command line and the shape of the package."""

import builtins
import inspect
import pickle

import numpy as np
import pytest
from support import DTYPES, REALS, run_python

import tilekern as tk
from tilekern._tools.cli.main import main

NOT_STARRED = "abs", "all", "any", "divmod", "round", "sum"


def test_explain_a_broadcast(threads):
    out = np.zeros((8, 64, 56, 56), "f4")
    plan = tk.explain(tk.add, np.ones_like(out), np.ones((64, 1, 1), "f2"), out=out)
    assert (plan.op, plan.shape, plan.outer, plan.threads) == ("add", (1, 8, 64, 3136), (), threads)
    assert plan.strides["x2"] == (0, 0, 2, 0)
    assert plan.broadcast == ((), ("x2",), (), ("x2",))
    assert plan.steps == ("cast__float16__to__float32", plan.variant)
    assert plan.variant == "add__float32__float32_const__to__float32"
    assert plan.tile[1] == 3136
    assert "x2 on axis 1; x2 on axis 3" in str(plan)
    assert not out.any()


def test_explain_other_calls():
    assert tk.explain("add", np.ones((4, 5, 6)).T, 1).shape == (1, 1, 1, 120)
    assert tk.explain(tk.axpy, 2, np.ones(99), np.ones(99)).threads == 1
    assert tk.explain(tk.add, np.ones((2, 3) * 3), np.ones((2, 1) * 3)).outer == (2, 3)
    assert tk.explain(tk.add, np.ones(0), 1).steps == ()
    assert tk.explain(tk.argmax, np.ones((99, 99)), axis=0).variant == "argmax_across__float64"
    with pytest.raises(TypeError, match="not a tilekern op"):
        tk.explain(np.add, 1, 2)
    with pytest.raises(ValueError, match="broadcast"):
        tk.explain(tk.add, np.ones(2), np.ones(3))


def test_variants():
    offered = {(variant.op, variant.dtype) for variant in tk.variants()}
    assert {(op, dtype) for op in ("add", "divide", "axpy", "argmin") for dtype in REALS} <= offered
    assert ("subtract", "bool") not in offered


def test_ops_are_plain_documented_functions():
    for name in {variant.op for variant in tk.variants()}:
        function = getattr(tk, name)
        assert name in {*tk.__all__, *NOT_STARRED}
        assert pickle.loads(pickle.dumps(function)) is function
        assert f">>> tk.{name}(" in function.__doc__
    assert list(inspect.signature(tk.add).parameters) == [
        "x1",
        "x2",
        "out",
        "where",
        "casting",
        "dtype",
        "order",
    ]
    assert {name for name in dir(tk) if not name.startswith("_")} == {
        *tk.__all__,
        "ops",
        *NOT_STARRED,
    }
    assert set(tk.__all__) & set(vars(builtins)) == {"max", "min", "pow"}


def test_info():
    command = "import runpy, sys; sys.argv[1:] = ['info']; runpy.run_module('tilekern', run_name='__main__')"
    lines = dict(
        line.split(None, 1)
        for line in run_python(command, TILEKERN_NUM_THREADS=7).stdout.splitlines()
    )
    assert (lines["threads"], lines["numpy"]) == ("7", np.__version__)
    assert {"cpu", "cache", "numba"} <= set(lines)
    failed = run_python(command, check=False, TILEKERN_CPU="z80")
    assert failed.returncode == 2
    assert failed.stderr.startswith("tilekern: TILEKERN_CPU")


def test_the_ops_command(capsys):
    def listed(*arguments):
        assert main(["ops", *arguments]) == 0
        lines = capsys.readouterr().out.partition("\n\n")[0].splitlines()
        return {name: dtypes for name, *dtypes in map(str.split, lines)}

    every = listed()
    assert (every["add"], every["gcd"]) == (["bool", "integers", "floats", "complex"], ["integers"])
    assert sorted(listed("true_divide")["divide"]) == sorted(DTYPES)
    assert [*listed("nanm*", "--dtype", "complex64")] == ["nanmean"]
    assert main(["ops", "ad"]) == 2
