"""GGUF files, beside the gguf package."""

import shutil
import struct

import gguf
import numpy as np
import pytest
from checkpoints import FOLDER, write_gguf

import tilekern as tk

TYPES = gguf.GGMLQuantizationType
PLAIN = "f2", "f4", "f8", "i1", "i2", "i4", "i8"
READ = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "kind",
    [each for each in TYPES if gguf.GGML_QUANT_SIZES[each][0] > 1],
    ids=lambda each: each.name,
)
def test_each_type_is_read_or_refused_by_name(kind, rng, tmp_path):
    length, size = gguf.GGML_QUANT_SIZES[kind]
    data = rng.integers(0, 256, (2, 3, 2 * size), "u1")
    path = write_gguf(tmp_path / "m.gguf", {"experts": (data, kind.name), "gain": np.ones(3, "f4")})
    if kind.name not in READ:
        with pytest.raises(ValueError, match=f"experts: .* GGUF type ({kind.name}|{kind.value})$"):
            tk.load_weights(path)
        return
    q = tk.load_weights(path)["experts"]
    assert q.format == kind.name.lower().replace("mxfp4", "mxfp4_gguf")
    assert q.shape == (2, 3, 2 * length)
    assert q.data.tobytes() == data.tobytes()
    assert not q.data.flags.writeable


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_plain_arrays_after_any_settings(order, rng, tmp_path):
    tensors = {f"é{each}": rng.normal(0, 50, (2, 3, 5)).astype(each) for each in PLAIN}
    arrays = {"words": ["a", "", "ü" * 99], "scores": [0.5] * 7, "rows": [[1], [2, 3]]}
    path = write_gguf(tmp_path / "no-suffix", tensors, arrays, 128, endianess=order)
    weights = tk.load_weights(str(path))
    assert [*weights] == [*tensors]
    for name, each in weights.items():
        assert type(each) is np.ndarray
        assert each.dtype.name == tensors[name].dtype.name
        assert not each.flags.writeable
        np.testing.assert_array_equal(each, tensors[name])


def test_bfloat16(tmp_path):
    values = np.float32([[1, -2.5, 3e30]])
    path = write_gguf(tmp_path / "m.gguf", {"w": (gguf.quantize(values, TYPES.BF16), "BF16")})
    np.testing.assert_array_equal(
        tk.load_weights(path)["w"], values.astype("bfloat16"), strict=True
    )


def test_big_endian_blocks_are_refused(tmp_path):
    tensors = {"w": (np.zeros((1, 34), "u1"), "Q8_0")}
    path = write_gguf(tmp_path / "m.gguf", tensors, endianess=gguf.GGUFEndian.BIG)
    with pytest.raises(ValueError, match=r"w: .* q8_0 from a big-endian file"):
        tk.load_weights(path)


def test_any_part_opens_all_and_none_may_be_missing(tmp_path):
    first, second = sorted(shutil.copytree(FOLDER / "llama-cpp", tmp_path / "m").iterdir())
    assert [len(tk.load_weights(each)) for each in (first, second, first.parent)] == [10] * 3
    second.rename(other := second.with_name("other.gguf"))
    with pytest.raises(ValueError, match=f"{second.name}: this part is missing"):
        tk.load_weights(first)
    with pytest.raises(ValueError, match="one of 2 parts"):
        tk.load_weights(other)
    shutil.copy(first, second)
    with pytest.raises(ValueError, match="not part 2"):
        tk.load_weights(first)


def test_the_bytes_that_llama_cpp_wrote():
    weights = tk.load_weights(FOLDER / "llama-cpp")
    for part in (FOLDER / "llama-cpp").iterdir():
        for each in gguf.GGUFReader(part).tensors:
            q = weights.pop(each.name)
            assert (q.format, q.shape) == (each.tensor_type.name.lower(), (2, 256))
            np.testing.assert_array_equal(q.data, each.data)
    assert not weights


def test_every_truncation_is_refused(tmp_path):
    whole = write_gguf(
        tmp_path / "m.gguf", {"w": np.ones(8, "f4")}, {"words": ["a", "b"]}
    ).read_bytes()
    for size in range(len(whole)):
        (path := tmp_path / f"{size}.gguf").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            tk.load_weights(path)


@pytest.mark.parametrize(
    ("after", "skip", "code", "value", "message"),
    [
        (b"GGUF", 0, "I", 4, "version 4"),
        (b"GGUF", 4, "Q", 2**60, "damaged|twice"),
        (b"scores", 0, "I", 13, "type 13"),
        (b"scores", 8, "Q", 2**60, "passes the file's end"),
        (b"words", 8, "Q", 2**60, "passes the file's end"),
        (b"alignment", 4, "I", 0, "power of two"),
        (b"first", 0, "I", 2**30, "first: .* axes"),
        (b"first", 4, "Q", 33, "first: .* whole blocks"),
        (b"first", 12, "Q", 2**63, "first: it ends at"),
        (b"first", 12, "Q", 2, "first: its bytes overlap those of second"),
        (b"first", 20, "I", 999, "first: .* type 999"),
        (b"first", 24, "Q", 1, "first: its offset"),
        (b"first", 24, "Q", 2**64 - 32, "first: it ends at"),
    ],
)
def test_a_damaged_field(after, skip, code, value, message, tmp_path):
    tensors = {"first": (np.ones((1, 34), "u1"), "Q8_0"), "second": np.zeros(64, "f4")}
    path = write_gguf(tmp_path / "m.gguf", tensors, {"scores": [1.0], "words": ["a"]}, 32)
    data = bytearray(path.read_bytes())
    struct.pack_into(f"<{code}", data, data.index(after) + len(after) + skip, value)
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        tk.load_weights(path)
