"""The choice of CPU, and the machine code."""

import re

import pytest
from support import on_x86, run_python

from tilekern._codegen.backend import assembly
from tilekern._ir.catalog import OPS
from tilekern._ir.dtypes.blocks import FORMATS
from tilekern._ir.dtypes.order import Order
from tilekern._ir.dtypes.table import DTYPES
from tilekern._ir.graph import single
from tilekern._ir.products import Factor
from tilekern._ir.rules import Loop
from tilekern._kernels.elementwise import Elementwise
from tilekern._kernels.extremes import search
from tilekern._kernels.products import tiles
from tilekern._kernels.products.kernels import STREAMS, Multiplier
from tilekern._kernels.reduction import Reduction
from tilekern._runtime.cpu import other_target, x86_target
from tilekern._schedule.needs import runtime_kernels
from tilekern._ship.compiling import kernels_of_tasks
from tilekern._ship.coverage import kernels_for

AARCH64 = other_target("aarch64-unknown-linux-gnu", "generic", "")
APPLE = other_target("arm64-apple-darwin", "apple-m1", "")


@on_x86
@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
@pytest.mark.slow
def test_older_cpus_give_numpys_bits(cpu):
    done = run_python(
        """
        import sys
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


@on_x86
@pytest.mark.slow
def test_every_cpu_gives_the_hosts_bits_in_the_inexact_ops():
    source = """
        import hashlib, math, sys
        from support import values
        rng, fused = np.random.default_rng(0), tk.fuse(lambda a, b: math.erf(a) + math.log(b))
        for dtype in ("f4", "f8"):
            a, b = values(rng, dtype, (2, 20_000))
            for op in (tk.power, tk.arctan2, tk.hypot, tk.logaddexp, tk.fmax, fused):
                got = op(a, b)
                print(hashlib.sha256(np.where(got == got, got, np.nan)).hexdigest())
        """
    assert run_python(source, TILEKERN_CPU="x86-64-v2").stdout == run_python(source).stdout


@on_x86
def test_a_cpu_that_the_host_cannot_run():
    source = """
        import llvmlite.binding as llvm
        features = llvm.get_host_cpu_features()
        features["avx512bw"] = False
        llvm.get_host_cpu_features = lambda: features
        tk.add(1, 2)
        """
    error = run_python(source, check=False, TILEKERN_CPU="x86-64-v4").stderr
    assert "ValueError: TILEKERN_CPU='x86-64-v4' cannot run on this" in error


def check_on_aarch64(kernels, target):
    assert kernels
    for kernel in kernels:
        text = assembly(kernel.source(target), "kernel", target)
        called = set(re.findall(r"\bbl\s+_?([A-Za-z_]\w+)$", text, re.MULTILINE))
        assert "kernel:" in text
        assert all(
            name.startswith(
                (
                    "Py",
                    "mem",
                    "mmap",
                    "munmap",
                    "mremap",
                    "madvise",
                    "clock_gettime",
                    "GetSystemTime",
                )
            )
            for name in called
        ), called


@pytest.mark.matrix([name for name in OPS if "." not in name][::2], range(5))
@pytest.mark.slow
def test_ops_compile_for_aarch64(op, choice):
    names = ["bfloat16", "float8_e4m3fn", "float64", "int8", "complex64"]
    taken = [DTYPES[name] for name in names if OPS[op].accepts(DTYPES[name])]
    check_on_aarch64(
        kernels_for(OPS[op], {taken[choice % len(taken)]}).own[:1], (AARCH64, APPLE)[choice % 2]
    )


@pytest.mark.parametrize("target", [AARCH64, APPLE], ids=["linux", "macos"])
@pytest.mark.slow
def test_the_runtime_and_the_moves_compile_for_aarch64(target):
    feeders = kernels_for(OPS["add"], {DTYPES["bfloat16"]}).feeders
    check_on_aarch64(
        [
            *dict.fromkeys(feeders),
            *runtime_kernels(reduces=True, multiplies=True, has_ops=True, has_groups=True),
        ],
        target,
    )


def test_an_unknown_cpu():
    error = run_python("tk.add(1, 2)", check=False, TILEKERN_CPU="z80").stderr
    assert "ValueError: TILEKERN_CPU='z80' is not known" in error


def elementwise(op, dtype, constant=()):
    loop = Loop((DTYPES[dtype],) * len(OPS[op].inputs), (DTYPES[dtype],))
    return Elementwise(single(OPS[op].expand.rules["high"], loop), constant)


@pytest.mark.parametrize(("level", "register"), [(3, "ymm"), (4, "zmm")])
@pytest.mark.parametrize(
    ("kernel", "instruction"),
    [
        (elementwise("add", "float32"), "vaddps"),
        (elementwise("add", "float16"), "vcvtph2ps"),
        (elementwise("divide", "bfloat16", (1,)), "vdivps"),
        (elementwise("maximum", "int8"), "vpmaxsb"),
        (elementwise("axpy", "float64", (0,)), r"vfmadd\d+pd"),
        (Reduction(search(DTYPES["float16"], Order(largest=True), False), "along"), "vpmaxsw"),
        (Reduction(search(DTYPES["float32"], Order(largest=True), False), "across"), "vpmaxsd"),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_kernels_are_vector_code(kernel, instruction, level, register):
    target = x86_target("x86_64-unknown-linux-gnu", f"x86-64-v{level}", "", level)
    text = assembly(kernel.source(target), "kernel", target)
    assert re.search(rf"{instruction}\s.*%{register}", text)
    assert not re.search(r"v(add|mul|div|fmadd\d+)s[sd]\s", text)
    assert set(re.findall(r"callq?\s+(\w+)", text)) <= {"memmove"}


@pytest.mark.parametrize(
    ("kernel", "instruction"),
    [
        (elementwise("add", "float32"), r"fadd\s+v\d+\.4s"),
        (elementwise("exp", "float16"), r"fcvtn2?\s+v\d+\.[48]h"),
        (elementwise("multiply", "bfloat16", (1,)), r"fmul\s+v\d+\.4s"),
        (elementwise("tanh", "float64"), r"fmla\s+v\d+\.2d"),
        (Reduction(search(DTYPES["float32"], Order(largest=True), False), "across"), r"smax\s+v"),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_kernels_are_neon_code(kernel, instruction):
    text = assembly(kernel.source(AARCH64), "kernel", AARCH64)
    assert re.search(instruction, text)
    assert not re.search(r"\bf(add|mul|div|madd|cvt)\s+[hsd]\d", text)


def multipliers():
    float32 = DTYPES["float32"]
    weights = Factor(DTYPES["bfloat16"]), Factor(DTYPES["float8_e8m0fnu"], FORMATS["mxfp4"])
    return [
        Multiplier(form, float32, each)
        for form in tiles.FORMS
        for each in (weights if form in STREAMS else [None])
    ]


@pytest.mark.parametrize("kernel", multipliers(), ids=lambda each: each.name)
@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        (AARCH64, r"fmla\s+v\d+\.4s"),
        (x86_target("x86_64-unknown-linux-gnu", "x86-64-v3", "", 3), r"vfmadd\d+ps\s.*%ymm"),
    ],
    ids=["neon", "avx2"],
)
@pytest.mark.slow
def test_products_are_vector_code(kernel, target, instruction):
    text = assembly(kernel.source(target), "kernel", target)
    assert re.search(instruction, text)
    assert not re.search(r"\bfmadd\s+s\d|vfmadd\d+ss", text)


@pytest.mark.slow
@pytest.mark.parametrize("target", [AARCH64, APPLE], ids=["linux", "macos"])
def test_the_kernels_on_whole_arrays_compile_for_arm(target):
    for name, kernel in kernels_of_tasks().items():
        assert "kernel" in assembly(kernel.source(target), "kernel", target), name
