"""What is measured: the standard cases, and those that filters ask for."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._ir.catalog import COMPOUNDS, OPS
from ..._ir.dtypes.table import DTYPES, DType
from ..._ir.ops import REQUIRED
from . import analyses
from .programs import PROGRAMS, arguments


def normalize(x: Any, mean: Any, spread: Any) -> Any:
    return (x - mean) / spread


def lerp(a: Any, b: Any, t: Any) -> Any:
    return a + t * (b - a)


FUSED = {
    "normalize": normalize,
    "lerp": lerp,
}
_ARRAY = re.compile(r"(\d+(?:x\d+)*)(\.T|\.step2)?")
_PLAIN_SHAPE = "1048576"
# The operands of each product that is given none.
PRODUCTS = {
    "matmul": "1024x1024,1024",
    "dot": "1024x1024,1024",
    "matvec": "1024x1024,1024",
    "vecmat": "1024,1024x1024",
    "vecdot": "1024x1024",
}


class Case(NamedTuple):
    group: str
    op: str  # a public one, or one of FUSED or PROGRAMS
    dtype: str  # `astype` converts from float32 to it
    operands: str  # such as "512x512x3,3", "64x64.T,=2.5" or, for a reduction, "64x64,axis=0"

    @property
    def label(self) -> str:
        return f"{self.op} {self.dtype} {self.operands}"

    @property
    def is_reduction(self) -> bool:
        return self.op in OPS and OPS[self.op].reduces

    @property
    def axis(self) -> int | None:
        _, _, axis = self.operands.partition(",axis=")
        return int(axis) if axis else None

    @property
    def given(self) -> list[str]:
        return self.operands.partition(",axis=")[0].split(",")

    @property
    def arity(self) -> int:
        if self.op in PRODUCTS:
            return 2
        if self.op not in OPS or self.op in ("clip", "where"):
            return 1 if self.op in (*PROGRAMS, *analyses.WAYS) else 3
        return sum(each.default is REQUIRED for each in OPS[self.op].inputs) - (self.op == "axpy")

    @property
    def doubt(self) -> str | None:
        """If its operands look like the extents of one."""
        given = self.given
        if len(given) <= self.arity and not (len(given) > 1 and all(map(str.isdecimal, given))):
            return None
        return (
            f"{self.operands} is {len(given)} operands, and {self.op} takes {self.arity}; "
            f"the extents of one are written as {'x'.join(given)}"
        )

    def make_operands(self) -> list[Any]:
        """The last one given stands for any that are missing. A program takes only a size."""
        given, count = self.given, self.arity
        if self.op in PROGRAMS:
            size = np.size(
                _operand(given[0], DTYPES["bool"], DTYPES["bool"], np.random.default_rng())
            )
            return [*arguments(self.op, size, DTYPES[self.dtype].numpy)]
        row, rng = DTYPES[self.dtype], np.random.default_rng(0)
        if self.op in analyses.WAYS:
            return analyses.operands(self.op, _operand(given[0], row, row, rng))
        stored = DTYPES["float32"] if self.op == "astype" else row
        return [_operand(text, row, stored, rng) for text in (given + given[-1:] * count)[:count]]


def _operand(text: str, row: DType, stored: DType, rng: np.random.Generator) -> Any:
    """Its values suit `row`."""
    if text.startswith("="):
        return float(text[1:]) if "." in text else int(text[1:])
    array = _ARRAY.fullmatch(text)
    if array is None:
        raise ValueError(
            f"bench: {text!r} is not an operand; write one such as 1024x3, 64x64.T, 999.step2 or =2.5"
        )
    *outer, last = map(int, array[1].split("x"))
    step = 2 if array[2] == ".step2" else 1
    values: Any = rng.random((*outer, last * step), np.float32)
    values = values * 4 + 0.5 if row.part.format else np.ceil(values * min(row.limits[1], 100))
    if stored.kind == "complex":
        values = values + 1j * values[..., ::-1]
    data = values.astype(stored.numpy)[..., ::step]
    return data.T if array[2] == ".T" else data


STANDARD = tuple(
    Case(*line.split())
    for line in """
    stream     add           float32        1048576
    stream     multiply      float64        4194304,=2.5
    stream     maximum       int16          1048576
    stream     less          float32        1048576
    narrow     add           float16        1048576
    narrow     add           bfloat16       1048576
    narrow     add           float8_e4m3fn  1048576
    narrow     divide        float8_e5m2    1048576,=3.0
    narrow     astype        float8_e4m3fn  1048576
    broadcast  multiply      float32        512x512x3,3
    broadcast  subtract      float32        1024x1024,1024x1
    broadcast  divide        float32        262144x4,262144x1
    broadcast  add           float32        1000x1000,1000x1000.T
    heavy      power         float32        1048576
    heavy      arctan2       float32        1048576
    heavy      remainder     float32        1048576
    heavy      floor_divide  int32          1048576,=7
    heavy      gcd           int32          262144
    axpy       axpy          float32        1048576
    axpy       axpy          bfloat16       1048576
    argreduce  argmax        float32        1024x1024,axis=0
    argreduce  argmax        float32        1024x1024,axis=1
    argreduce  argmin        float16        1048576
    unary      exp           float32        1048576
    unary      log           float64        524288
    unary      sin           float32        1048576
    unary      tanh          bfloat16       1048576
    reduce     sum           float32        1024x1024,axis=0
    reduce     std           float32        2048x768,axis=1
    reduce     nanmean       float32        365x4096,axis=0
    reduce     softmax       float32        2048x512,axis=1
    fused      normalize     float32        1024x1024,1024
    fused      lerp          bfloat16       1048576,1048576,=0.25
    product    matmul        float32        1x4096,4096x4096.T
    product    matmul        bfloat16       1x4096,4096x4096.T
    product    matmul        bfloat16       256x1024,1024x1024.T
    product    matmul        int8           256x256
    product    matmul        float64        65536x4x4
    analysis   median        float32        25x40000,axis=0
    analysis   nanmedian     float64        1000x1000,axis=1
    analysis   nanquantile   float32        100x4000,axis=0
    analysis   quantile      float64        1048576
    analysis   sort          float32        25x40000,axis=0
    analysis   argsort       int16          1048576
    analysis   compress      float32        1048576
    analysis   flatnonzero   bool           1048576
    analysis   bincount      int64          1048576
    analysis   histogram     float64        1048576
    analysis   add.at        float32        65536x16
    analysis   convolve      float32        1048576
    program    jacobi        float64        1048576
    program    option_prices float64        1048576
    program    edges         float32        1048576
    program    anomalies     float32        1048576
    tiny       add           float32        16
    tiny       argmax        float32        256
    """.strip().splitlines()
)


def select(ops: Sequence[str], dtypes: Sequence[str], shapes: Sequence[str]) -> list[Case]:
    """The standard cases that match, and a plain one for each op or dtype that has none.

    Shapes replace the standard cases. An empty filter lets all pass.
    """
    cases = [
        case
        for case in (() if shapes else STANDARD)
        if case.op in (ops or [case.op]) and case.dtype in (dtypes or [case.dtype])
    ]
    if not (ops or dtypes or shapes):
        return cases
    for op, dtype in itertools.product(ops or [""], dtypes or [""]):
        if not any(op in ("", each.op) and dtype in ("", each.dtype) for each in cases):
            op = op or "add"
            for name in [dtype] if dtype else ["float32", "int32", "bool"]:
                if _accepts(op, name):
                    plain = PRODUCTS.get(op, _PLAIN_SHAPE)
                    cases += [Case("other", op, name, each) for each in shapes or [plain]]
                    break
    if not cases:
        raise ValueError("bench: none of these ops takes any of these dtypes; see `tilekern ops`")
    return cases


def _accepts(op: str, dtype: str) -> bool:
    if op in analyses.WAYS:
        return dtype in analyses.dtypes_of(op)
    if op in PROGRAMS:
        return dtype in ("float32", "float64")
    return op in FUSED or (COMPOUNDS if op in PRODUCTS else OPS)[op].accepts(DTYPES[dtype])
