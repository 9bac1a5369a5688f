"""Block-scaled formats on other libraries' arrays, and beside other libraries' results."""

import numpy as np
import pytest
from block_reference import ELEMENTS, MX
from support import assert_same

import tilekern as tk


def as_bytes(tensor):
    return tensor.view(pytest.importorskip("torch").uint8).numpy()


@pytest.fixture
def weights(rng):
    torch = pytest.importorskip("torch")
    return torch.from_numpy(rng.normal(size=(48, 256)) * np.logspace(-9, 9, 48)[:, None]).bfloat16()


@pytest.mark.parametrize("name", ELEMENTS)
def test_tensors(name, weights):
    torch = pytest.importorskip("torch")
    q, want = tk.quantize(weights.T, name), tk.quantize(weights.float().numpy().T, name)
    assert_same(q.data.numpy(), want.data)
    assert_same(tk.dequantize(q).numpy(), tk.dequantize(want))
    codes = {"mxfp4": torch.float4_e2m1fn_x2, "fp8": torch.float8_e4m3fn}.get(name, torch.uint8)
    held = tk.Quantized(name, q.data.view(codes), q.scales, q.global_scale, q.shape)
    out = torch.empty(q.shape, dtype=torch.bfloat16)
    assert held.data.data_ptr() == q.data.data_ptr()
    assert tk.dequantize(held, torch.bfloat16, out) is out
    assert_same(out.float().numpy(), tk.dequantize(want, "bfloat16").astype("f4"))


@pytest.mark.parametrize(
    ("name", "block"), [*((each, None) for each in ELEMENTS), ("fp8", (4, 16)), ("fp8", (1, None))]
)
def test_dask(name, block, rng):
    da = pytest.importorskip("dask.array")
    x = rng.normal(size=(21, 150)).astype("bfloat16")
    q, want = (tk.quantize(each, name, block=block) for each in (da.from_array(x, (10, 70)), x))
    assert_same(q.data.compute(), want.data)
    assert_same(q.scales.compute(), want.scales)
    assert_same(tk.dequantize(q).compute(), tk.dequantize(want))
    mixed = tk.Quantized(
        name, da.from_array(want.data, (7, 25)), want.scales, want.global_scale, x.shape, block
    )
    assert_same(tk.dequantize(mixed, "float16").compute(), tk.dequantize(want, "float16"))


def test_packing_on_dask(rng):
    da = pytest.importorskip("dask.array")
    x = rng.normal(size=(5, 101)).astype("float6_e2m3fn")
    data = tk.pack(da.from_array(x, (2, 21)))
    assert_same(data.compute(), tk.pack(x))
    assert_same(tk.unpack(data.rechunk(10), x.dtype, 101).compute(), x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rounding", ["floor", "ceil", "even", "rceil"])
@pytest.mark.parametrize("name", MX)
def test_torchaos_bytes(name, rounding, weights):
    torch, mx = map(pytest.importorskip, ("torch", "torchao.prototype.mx_formats.mx_tensor"))
    element = {"mxfp4": torch.float4_e2m1fn_x2, "mxfp6_e2m3": "fp6_e2m3", "mxfp6_e3m2": "fp6_e3m2"}
    element = element.get(name) or getattr(torch, ELEMENTS[name][0])
    scales, data = mx.to_mx(weights, element, 32, mx.ScaleCalculationMode(rounding))
    q, data = tk.quantize(weights, name, rounding=rounding), as_bytes(data)
    assert_same(as_bytes(q.scales), as_bytes(scales))
    assert_same(q.data.numpy(), tk.pack(data.view(ELEMENTS[name][0])) if "fp6" in name else data)


@pytest.mark.filterwarnings("ignore")
def test_torchaos_nvfp4(weights):
    nvfp4 = pytest.importorskip("torchao.prototype.mx_formats.nvfp4_tensor")
    overall = nvfp4.per_tensor_amax_to_scale(weights.abs().max())
    scales, data = nvfp4.nvfp4_quantize(weights, 16, overall)
    q = tk.quantize(weights, "nvfp4")
    assert q.global_scale == overall
    assert_same(as_bytes(q.scales), as_bytes(scales))
    assert_same(q.data.numpy(), as_bytes(data))


@pytest.mark.parametrize("name", MX)
def test_gfloats_values(name, rng):
    gfloat, formats = map(pytest.importorskip, ("gfloat", "gfloat.formats"))
    form = getattr(formats, f"format_info_{name}" + "_e2m1" * (name == "mxfp4"))
    x = np.float32(rng.normal(size=(20, 32)) * np.logspace(-42, 36, 20)[:, None])
    want = [gfloat.quantize_block(form, row, gfloat.compute_scale_amax) for row in x.astype(float)]
    assert_same(tk.dequantize(tk.quantize(x, name)), np.float32(want))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", ">f4"])
def test_fp8_scales_of_other_dtypes_on_dask(dtype, rng):
    da = pytest.importorskip("dask.array")
    made = tk.quantize(rng.normal(size=(8, 32)), "fp8", block=(4, 16))
    scales = made.scales.astype(dtype)
    lazy = tk.Quantized("fp8", da.from_array(made.data, 5), da.from_array(scales, 1), block=(4, 16))
    wide = tk.Quantized("fp8", made.data, scales.astype("f4"), block=(4, 16))
    assert_same(tk.dequantize(lazy).compute(), tk.dequantize(wide))


def test_fp8_scales_as_a_bfloat16_tensor(weights):
    made = tk.quantize(weights, "fp8", block=(1, None))
    scales = made.scales.bfloat16()
    q, wide = (tk.Quantized("fp8", made.data, s, block=(1, None)) for s in (scales, scales.float()))
    assert q.scales.data_ptr() == scales.data_ptr()
    assert_same(tk.dequantize(q).numpy(), tk.dequantize(wide).numpy())


@pytest.mark.filterwarnings("ignore")
def test_torchaos_tensors_are_read_as_the_docs_say(weights):
    torch, torchao = map(pytest.importorskip, ("torch", "torchao.quantization"))
    mx = pytest.importorskip("torchao.prototype.mx_formats.mx_tensor")
    nvfp4 = pytest.importorskip("torchao.prototype.mx_formats.nvfp4_tensor")
    x = weights.float()
    overall = nvfp4.per_tensor_amax_to_scale(x.abs().max())
    four = nvfp4.NVFP4Tensor.to_nvfp4(x, per_tensor_scale=overall)
    six = mx.MXTensor.to_mx(x, "fp6_e2m3", 32)
    eight = torchao.Float8Tensor.from_hp(x, granularity=torchao.PerRow())
    packed = tk.pack(six.qdata.numpy().view("float6_e2m3fn"))
    for theirs, q in [
        (four, tk.Quantized("nvfp4", four.qdata, four.scale, four.per_tensor_scale)),
        (six, tk.Quantized("mxfp6_e2m3", packed, six.scale)),
        (eight, tk.Quantized("fp8", eight.qdata, eight.scale, block=eight.block_size[-2:])),
    ]:
        np.testing.assert_allclose(tk.dequantize(q), theirs.dequantize(torch.float32), 1e-6)
