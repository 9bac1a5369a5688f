"""int8 products and Hamming distances, whose kernels take bytes as they are stored."""

import re

import jit_harness
import numpy as np
import pytest
from guard_pages import guarded
from support import assert_same, slow_but_for

import tilekern as tk
from tilekern._codegen.backend import assembly
from tilekern._kernels.products.bytewise import Bytewise
from tilekern._runtime.cpu import other_target, x86_target

DEPTHS = [2, 17, 31, 48, 64, 65, 384, 2049, 4500]


def test_int8_products_are_exact(rng):
    for depth in DEPTHS:
        for rows, cols in (1, 70), (7, 33), (150, 9), (40, 600):
            x, w = (rng.integers(-128, 128, (n, depth), "i1") for n in (rows, cols))
            x[0], w[0] = -128, -128
            want = (x.astype("f8") @ w.T.astype("f8")).astype("i4")
            x, w = guarded(x, True), guarded(w, depth % 2)
            assert_same(tk.matmul(x, w.T, dtype="i4"), want)
            assert_same(tk.matmul(np.asfortranarray(x), w.T), want.astype("i1"))


def test_a_long_sum_of_int8_wraps():
    x = np.full((2, 200_000), -128, "i1")
    assert_same(tk.matmul(x, x.T, dtype="i4"), np.full((2, 2), 200_000 << 14).astype("i4"))


def distances(queries, codes):
    return np.bitwise_count(queries[..., None, :] ^ codes).sum(-1)


@pytest.mark.parametrize("dtype", slow_but_for("uint8", "uint64", "uint16"))
def test_hamming_distances(dtype, rng):
    jitted = tk.jit(distances, strict=True)
    for depth in DEPTHS[:-1]:
        for rows in (), (5,), (2, 40):
            shapes = (*rows, depth), (37, depth)
            queries, codes = (rng.integers(0, np.iinfo(dtype).max, n, dtype, True) for n in shapes)
            for laid in lambda x: guarded(x, True), np.asfortranarray:
                assert_same(jitted(laid(queries), laid(codes)), distances(queries, codes))
    assert tk.explain(jitted, queries, codes).groups[0].ops[0] == "product"
    with jit_harness.on_numpy():
        assert_same(tk.jit(distances)(queries, codes), distances(queries, codes))


def test_signed_words_count_the_bits_of_their_magnitudes(rng):
    queries, codes = (rng.integers(-128, 128, (n, 40), "i1") for n in (3, 50))
    assert_same(tk.jit(distances, strict=True)(queries, codes), distances(queries, codes))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        (
            x86_target("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512vnni", 4),
            r"vpdpbusd\s.*%zmm",
        ),
        (x86_target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avxvnni", 3), r"vpdpbusd\s.*%ymm"),
        (x86_target("x86_64-unknown-linux-gnu", "x86-64-v3", "", 3), r"vpmaddwd\s.*%ymm"),
        (other_target("aarch64-unknown-linux-gnu", "generic", "+dotprod"), r"sdot\s+v\d+\.4s"),
    ],
)
def test_the_instruction(target, instruction):
    assert re.search(instruction, assembly(Bytewise(1, False).source(target), "kernel", target))
