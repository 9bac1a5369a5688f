"""Checkpoints that the producers' own tools wrote have the values that those tools read back."""

import hashlib
import json
import shutil
import tracemalloc

import numpy as np
import pytest
from checkpoints import FOLDER, read_tensors, write_tensors

import tilekern as tk
from tilekern._weights import repacking

DIGESTS = json.loads((FOLDER / "digests.json").read_text())
CT = "compressed-tensors"


def digest(q):
    values = tk.dequantize(q)
    if q.format == "nvfp4":  # ModelOpt reads float4's negative zero as the positive one.
        values += 0
    return f"{'x'.join(map(str, values.shape))} {hashlib.sha256(values).hexdigest()[:16]}"


def edited(model, folder, tensors=None, **settings):
    """Return a copy with other settings. A tensor is given as None, an array, or a function of the old."""
    folder = shutil.copytree(FOLDER / model, folder / model)
    stored = read_tensors(path := folder / "model.safetensors")
    for name, new in (tensors or {}).items():
        stored[name] = new(stored[name]) if callable(new) else new
    write_tensors(path, {name: each for name, each in stored.items() if each is not None})
    config = json.loads((path := next(folder.glob("*.json"))).read_text())
    config.get("quantization_config", config.get("quantization", config)).update(settings)
    path.write_text(json.dumps(config))
    return folder


def check(path, model):
    weights = tk.load_weights(path)
    assert {name: digest(weights[name]) for name in DIGESTS[model]} == DIGESTS[model]
    return weights


@pytest.mark.parametrize(
    "model",
    [pytest.param(each, marks=[pytest.mark.slow] * (each == "llama-cpp")) for each in DIGESTS],
)
def test_the_bits_are_the_producers(model):
    weights = check(FOLDER / model, model)
    assert weights.keys() - DIGESTS[model].keys() <= {"up.bias", "nvfp4.weight"}
    for name in DIGESTS[model]:
        held = [getattr(weights[name], field) for field in ("data", "scales", "zero_points")]
        assert not any(each.flags.writeable for each in held if each is not None)


def test_a_reciprocal_global_scale():
    """compressed-tensors divides by it, so it rounds twice where tilekern rounds three times."""
    got = tk.dequantize(tk.load_weights(FOLDER / CT / "model.safetensors")["nvfp4.weight"])
    np.testing.assert_array_max_ulp(got, np.load(FOLDER / f"{CT}-nvfp4.npy"), 3)


def test_a_weight_is_an_operand(rng):
    q = tk.load_weights(FOLDER / "gptq4")["up.weight"]
    x = rng.normal(size=(2, 64)).astype("f4")
    np.testing.assert_allclose(x @ q.T, x.astype("f8") @ tk.dequantize(q).T, atol=1e-5)


@pytest.mark.parametrize("model", ["gptq4", "gptq8", "awq"])
@pytest.mark.parametrize("size", [1, 800])
def test_repacking_in_slabs(model, size, monkeypatch):
    monkeypatch.setattr(repacking, "_SLAB", size if model != "awq" else size // 4)
    check(FOLDER / model, model)


@pytest.mark.parametrize("model", ["gptq4", "awq"])
def test_repacking_needs_little_beside_its_result(model, tmp_path):
    words = np.zeros((512, 8192) if model == "gptq4" else (4096, 1024), "i4")
    tensors = {"up.qzeros": np.zeros((1, 1024), "i4"), "up.scales": np.ones((1, 8192), "f2")}
    folder = edited(
        model, tmp_path, {"up.qweight": words, "up.g_idx": None, **tensors}, group_size=-1
    )
    tk.load_weights(FOLDER / model)
    tracemalloc.start()
    q = tk.load_weights(folder)["up.weight"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert q.shape == (8192, 4096)
    assert peak < words.nbytes + 8_000_000


@pytest.mark.parametrize("key", ["checkpoint_format", "format"])
def test_gptqs_second_version_stores_its_zero_points_as_they_are(key, tmp_path):
    tensors = {"up.qzeros": lambda words: words + np.int32(0x11111111)}
    check(
        edited("gptq4", tmp_path, tensors, **{"checkpoint_format": None, key: "gptq_v2"}), "gptq4"
    )


def test_gptqs_first_version_wraps_a_zero_point_of_zero(tmp_path):
    folder = edited("gptq4", tmp_path, {"up.qzeros": lambda words: np.full_like(words, -1)})
    assert (tk.load_weights(folder)["up.weight"].zero_points == -8).all()


@pytest.mark.parametrize(
    ("model", "tensors", "settings"),
    [
        ("gptq4", {"up.g_idx": None}, {}),
        ("gptq4", {}, {"desc_act": True, "static_groups": True}),
        (
            "gptq4",
            {},
            {"bits": 8, "group_size": 128, "dynamic": {"up": {"bits": 4, "group_size": 16}}},
        ),
        ("gptq4", {"attention.bias": np.ones((1, 1, 4, 4), "u1")}, {}),
        ("gptq8", {}, {"group_size": 128}),
        ("awq", {}, {"version": "GEMM"}),
        (CT, {"int4.weight_g_idx": np.full(32, -1, "i4")}, {}),
        (CT, {"fp8_rows.weight_zero_point": np.zeros((8, 1), "float8_e4m3fn")}, {}),
        (
            "modelopt-nvfp4",
            {},
            {
                "quant_algo": "MIXED_PRECISION",
                "quantized_layers": {"k_proj": {"quant_algo": "NVFP4"}},
            },
        ),
    ],
)
def test_other_ways_to_say_the_same(model, tensors, settings, tmp_path):
    check(edited(model, tmp_path, tensors, **settings), model)


def test_awqs_own_config_file(tmp_path):
    shutil.copy(FOLDER / "awq" / "model.safetensors", tmp_path)
    with pytest.raises(ValueError, match=r"up\.weight \(no quantization_config\)"):
        tk.load_weights(tmp_path)
    (tmp_path / "quant_config.json").write_text(
        '{"q_group_size": 16, "w_bit": 4, "version": "GEMM"}'
    )
    check(tmp_path, "awq")


@pytest.mark.parametrize("bits", [4, 8])
def test_gptqmodel_borrows_from_the_next_zero_point(bits, rng, tmp_path):
    """It subtracts the ones from whole words."""
    model = f"gptq{bits}"
    groups, outputs = read_tensors(FOLDER / model / "model.safetensors")["up.scales"].shape
    zeros = rng.integers(0, 3, (groups, outputs), "u1")
    packed = zeros if bits == 8 else zeros[:, ::2] | zeros[:, 1::2] << 4
    words = packed.view("i4") - np.int32(0x11111111 if bits == 4 else 0x01010101)
    folder = edited(model, tmp_path, {"up.qzeros": words}, meta={"quantizer": ["gptqmodel:2.2.0"]})
    got = tk.load_weights(folder)["up.weight"].zero_points
    np.testing.assert_array_equal(got, zeros.T.astype(int) - 2 ** (bits - 1))


@pytest.mark.parametrize("key", ["checkpoint_format", "format"])
def test_configs_that_disagree(key, tmp_path):
    folder = edited("gptq4", tmp_path)
    (folder / "config.json").write_text(json.dumps({"quantization_config": {key: "gptq_v2"}}))
    with pytest.raises(ValueError, match="disagree on the checkpoint_format"):
        tk.load_weights(folder)


def test_gpt_osss_own_names_need_no_config(tmp_path):
    tensors = read_tensors(FOLDER / "gpt-oss" / "model.safetensors")
    renamed = {".".join(name.rsplit("_", 1)): each for name, each in tensors.items()}
    write_tensors(path := tmp_path / "model.safetensors", renamed)
    assert len(check(path, "gpt-oss")) == 1


def test_a_stack_of_experts_in_float8(tmp_path):
    stored = read_tensors(FOLDER / "deepseek" / "model.safetensors")
    codes, scales = stored["v3.weight"], stored["v3.weight_scale_inv"]
    stack = {
        "experts.up": np.stack([codes] * 2),
        "experts.up_scale_inv": np.stack([scales, 2 * scales]),
    }
    weights = tk.load_weights(edited("deepseek", tmp_path, stack))
    one = tk.dequantize(weights["v3.weight"])
    np.testing.assert_array_equal(tk.dequantize(weights["experts.up"]), [one, 2 * one])


def test_tiles_that_the_weight_does_not_fill(tmp_path):
    folder = edited("deepseek", tmp_path, {"v3.weight": lambda codes: codes[:6, :20]})
    whole = tk.dequantize(tk.load_weights(FOLDER / "deepseek")["v3.weight"])
    np.testing.assert_array_equal(
        tk.dequantize(tk.load_weights(folder)["v3.weight"]), whole[:6, :20]
    )


ONES = np.ones((4, 4), "f4")
ROTATION = {
    "config_groups": {"u": {"apply": [{"location": "weight_input"}, {"location": "input"}]}}
}


@pytest.mark.parametrize(
    ("model", "tensors", "settings", "message"),
    [
        ("gptq3", {}, {}, r"up.weight \(gptq\): it has 3 bits"),
        ("gptq4", {"up.g_idx": np.flip}, {}, r"up.weight \(gptq\): g_idx .*act-order"),
        ("gptq4", {}, {"checkpoint_format": "marlin"}, r"up.weight \(gptq\): .* marlin"),
        ("gptq4", {}, {"bits": 8}, r"up.weight \(gptq\): g_idx must have the shape"),
        ("gptq4", {"up.g_idx": None}, {"group_size": 32}, r"up.weight \(gptq\): qzeros must"),
        (
            "gptq4",
            {"up.scales": np.transpose},
            {},
            r"up.weight \(gptq\): scales must have the shape",
        ),
        ("gptq4", {"up.lora_A": ONES}, {}, r"up.weight \(gptq\): .* lora_A"),
        ("gptq4", {"up.weight": ONES}, {}, r"up.weight \(gptq\)"),
        ("gptq4", {}, {"quant_method": "hqq"}, r"up\.\w+ \(hqq\): tilekern reads only"),
        ("awq", {}, {"version": "gemv"}, r"up.weight \(awq\): .* not gemv"),
        ("awq", {"mlp.act.scales": ONES[0]}, {}, r"mlp.act.scales \(awq\)"),
        ("modelopt-smoothed", {}, {}, r"k_proj.weight \(modelopt\): .* pre_quant_scale"),
        (
            "modelopt-nvfp4",
            {"k_proj.svdquant_lora_a": ONES},
            {},
            r"k_proj.weight \(modelopt\): .* svdquant_lora_a",
        ),
        (
            "modelopt-nvfp4",
            {"k_proj.weight_quantizer.svdquant_lora_a": ONES},
            {},
            r"svdquant_lora_a \(modelopt\)",
        ),
        (
            "modelopt-nvfp4",
            {},
            {"quant_algo": "W4A8_AWQ"},
            r"k_proj.weight \(modelopt\): .* W4A8_AWQ",
        ),
        ("modelopt-nvfp4", {"k_proj.weight_scale_2": None}, {}, "k_proj.weight_scale_2 is missing"),
        ("modelopt-fp8", {"k_proj.weight_scale": None}, {}, "k_proj.weight_scale is missing"),
        (
            "modelopt-fp8",
            {"experts.up_proj_weight_scale": ONES},
            {},
            r"up_proj_weight_scale \(modelopt\)",
        ),
        (
            "deepseek",
            {"v3.weight_scale_inv": ONES},
            {},
            r"v3.weight \(fp8\): scales of shape \(4, 4\) fit 0",
        ),
        ("gpt-oss", {"experts.down_proj_scales": None}, {}, r"experts.down_proj_blocks \(mxfp4\)"),
        (
            "gpt-oss",
            {"experts.down_proj_scales": lambda x: x[:1]},
            {},
            r"experts.down_proj \(mxfp4\): .* scales must",
        ),
        (
            CT,
            {"int4.weight_g_idx": np.arange(32, dtype="i4") % 2},
            {},
            r"int4.weight \(compressed-tensors\): .*act-order",
        ),
        (
            CT,
            {"int4.weight_shape": np.int64([5, 2**50])},
            {},
            r"int4.weight \(compressed-tensors\): .* bits",
        ),
        (CT, {"fp8_rows.weight_zero_point": ONES}, {}, "fp8_rows.weight .* no zero points"),
        (CT, {"nvfp4.weight_global_scale": None}, {}, r"nvfp4.weight \(compressed-tensors\)"),
        (
            CT,
            {},
            {"config_groups": {"g": {"format": "marlin-24"}}},
            r"\(compressed-tensors\): .* marlin-24",
        ),
        (CT, {}, {"sparsity_config": {"format": "sparse-bitmask"}}, "sparse-bitmask"),
        (CT, {}, {"transform_config": ROTATION}, "rotates the input"),
    ],
)
def test_what_cannot_be_represented_whole(model, tensors, settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tk.load_weights(edited(model, tmp_path, tensors, **settings))
