"""`tilekern bench`: what it selects, checks and writes."""

import importlib.util
import json

import numpy as np
import pytest

from tilekern._tools.bench import analyses, cases, measuring
from tilekern._tools.bench.contenders import PEERS
from tilekern._tools.cli.main import main

pytestmark = pytest.mark.usefixtures("threads_restored")
GROUPS = {"stream", "narrow", "broadcast", "heavy", "axpy", "argreduce", "fused", "tiny"}
GROUPS |= {"unary", "reduce", "product", "program", "analysis"}


def bench(capsys, arguments, status=0):
    assert main(["bench", "--seconds", "0", "--peers", "numpy", *arguments.split()]) == status
    return [line.split() for line in capsys.readouterr().out.splitlines()[2:]]


@pytest.mark.slow
def test_the_standard_cases_agree(capsys):
    rows = bench(capsys, "")
    assert {row[0] for row in rows} == GROUPS
    assert {row[-1] for row in rows} == {"agree"}


@pytest.mark.parametrize("op", ["add", "hypot"])
def test_a_wrong_result_fails(op, capsys, monkeypatch):
    monkeypatch.setattr(np, op, np.subtract)
    assert bench(capsys, f"--op {op} --shape 99", 1)[0][-1] == "DIFFER"


def test_each_product_has_operands_that_fit(capsys):
    rows = bench(capsys, "--op dot,matvec,vecmat,vecdot")
    assert [row[-1] for row in rows] == ["agree"] * 4


def test_each_analysis_agrees_and_each_installed_peer_takes_part():
    for op, ways in analyses.WAYS.items():
        (case,) = cases.select([op], [], ["20x30,axis=0"])
        args = case.make_operands()
        assert measuring.measure(case, [], 1, 0).agrees
        for peer in {*ways} & {"bottleneck", "fast_histogram", "cv2"}:
            if importlib.util.find_spec(peer):
                got, want = (PEERS[name](case, args, None)() for name in (peer, "numpy"))
                np.testing.assert_allclose(
                    np.ravel(got), want[0] if op == "histogram" else want, 1e-5
                )


def test_filters(capsys):
    assert [row[1:4] for row in bench(capsys, "--op argmin,mod --dtype float16")] == [
        ["argmin", "float16", "1048576"],
        ["remainder", "float16", "1048576"],
    ]
    rows = bench(capsys, "--op gcd --shape 9x3,3 --shape 9x9.T,=2 --threads 1,2")
    *rows, _, heading, first, second = rows
    assert heading[-2:] == ["1", "2"]
    assert [first[2:4], second[2:4]] == [["9x3,3", "1.00x"], ["9x9.T,=2", "1.00x"]]
    assert [row[2:5] for row in rows] == [
        ["int32", shape, threads] for shape in ("9x3,3", "9x9.T,=2") for threads in "12"
    ]


def test_json_and_a_plot_with_every_peer(capsys, tmp_path):
    for library in ("torch", "jax", "matplotlib"):
        pytest.importorskip(library)
    files = ["--json", str(tmp_path / "a.json"), "--plot", str(tmp_path / "a.png")]
    assert (
        main(["bench", "--seconds", "0", "--op", "add,argmax", "--shape", "512x512", *files]) == 0
    )
    for row in json.loads((tmp_path / "a.json").read_text())["rows"]:
        assert set(row["seconds"]) == {"tilekern", "numpy", "torch", "jax"}
        assert row["copy_seconds"] > 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--op ad", "'ad' is not one of"),
        ("--dtype half", "'half' is not one of"),
        ("--op gcd --dtype float32", "none of these ops"),
        ("--shape 3by3", "is not an operand"),
        ("--shape 3,4", "could not be broadcast"),
        ("--threads 0", "positive integers"),
        ("--json no/such/folder.json", "cannot be written"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    assert main(["bench", "--peers", "numpy", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_commas_in_a_shape_get_a_word(capsys):
    assert main(["bench", "--seconds", "0", "--peers", "numpy", "--shape", "10,10,10"]) == 0
    assert (
        "3 operands, and add takes 2; the extents of one are written as 10x10x10"
        in capsys.readouterr().err
    )
