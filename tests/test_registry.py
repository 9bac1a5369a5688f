"""The disk cache, the choice of CPU, and the machine code."""

import os
import platform
import re

import pytest
from support import run_python

from tilekern._calls.catalog import OPS
from tilekern._compiler.backend import assembly
from tilekern._dtypes.order import Order
from tilekern._dtypes.table import DTYPES
from tilekern._kernels.elementwise import Elementwise
from tilekern._kernels.rules import Loop
from tilekern._kernels.scans import Scan
from tilekern._registry.cpu import x86_target

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")

ADD = """
import sys
assert tk.add(np.float32([1]), np.float32([2])) == 3
print("compiled" if "numba" in sys.modules else "cached")
"""


def test_a_second_process_does_not_import_numba():
    source = """
        import sys
        x = np.ones((1024, 1024), "f4")
        assert (tk.add(x.astype("f2"), 1.5) == 2.5).all() and not tk.argmax(x, 0).any()
        assert (tk.multiply(x.reshape(-1, 4), np.float32([1, 2, 3, 4]))[:, 3] == 4).all()
        print(sorted({"numba", "ml_dtypes"} & set(sys.modules)))
        """
    run_python(source)
    assert run_python(source).stdout == "[]\n"


def test_a_damaged_or_untrusted_file_is_compiled_again(tmp_path):
    def outcome():
        return run_python(ADD, TILEKERN_CACHE_DIR=tmp_path / "a café").stdout.strip()

    assert [outcome(), outcome()] == ["compiled", "cached"]
    (file,) = tmp_path.glob("*/*/add*")
    whole = file.read_bytes()
    for damage in (
        lambda: file.write_bytes(whole[:-40]),
        lambda: file.write_bytes(next(tmp_path.glob("*/*/runtime*")).read_bytes()),
        lambda: file.chmod(0o666),
    ):
        damage()
        assert [outcome(), outcome()] == ["compiled", "cached"]


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run_python(ADD, TILEKERN_CACHE_DIR=tmp_path / "file" / "cache").stdout == "compiled\n"


@on_x86
@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
def test_older_cpus_give_numpys_bits(cpu):
    done = run_python(
        f"""
        import sys
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        from support import assert_same, values
        rng = np.random.default_rng(0)
        every = np.arange(2**16 - 3, dtype="u2").view("f2")
        partners = values(rng, "f2", (40, 1))
        assert_same(tk.multiply(every, partners), every * partners)
        for dtype in ("i1", "f4"):
            x = values(rng, dtype, (301, 77))
            assert_same(tk.subtract(x, x[0]), x - x[0])
            assert_same(tk.argmax(x, 0), x.argmax(0))
            assert_same(tk.argmax(x, 1), x.argmax(1))
        assert tk.axpy(1 + 2**-12, np.float32([1 + 2**-12]), np.float32([-1 - 2**-11])) == 2**-24
        """,
        check=False,
        TILEKERN_CPU=cpu,
    )
    if "cannot run on this" in done.stderr:
        pytest.skip(f"the host is older than {cpu}")
    assert done.returncode == 0, done.stderr


def test_an_unknown_cpu():
    error = run_python("tk.add(1, 2)", check=False, TILEKERN_CPU="z80").stderr
    assert "ValueError: TILEKERN_CPU='z80' is not known" in error


def elementwise(op, dtype, constant=()):
    declared = OPS[op].ops[0]
    loop = Loop((DTYPES[dtype],) * len(declared.parameters), (DTYPES[dtype],))
    return Elementwise(declared.rules[0], loop, constant)


@pytest.mark.parametrize(("level", "register"), [(3, "ymm"), (4, "zmm")])
@pytest.mark.parametrize(
    ("kernel", "instruction"),
    [
        (elementwise("add", "float32"), "vaddps"),
        (elementwise("add", "float16"), "vcvtph2ps"),
        (elementwise("divide", "bfloat16", (1,)), "vdivps"),
        (elementwise("maximum", "int8"), "vpmaxsb"),
        (elementwise("axpy", "float64", (0,)), r"vfmadd\d+pd"),
        (Scan(Order(largest=True), DTYPES["float16"], True, False), "vpmaxsw"),
        (Scan(Order(largest=True), DTYPES["float32"], False, False), "vpmaxsd"),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_kernels_are_vector_code(kernel, instruction, level, register):
    target = x86_target("x86_64-unknown-linux-gnu", f"x86-64-v{level}", "", level)
    text = assembly(kernel.source(target), "kernel", target)
    assert re.search(rf"{instruction}\s.*%{register}", text)
    assert not re.search(r"v(add|mul|div|fmadd\d+)s[sd]\s", text)
    assert set(re.findall(r"callq?\s+(\w+)", text)) <= {"memmove"}
