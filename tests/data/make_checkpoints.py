"""Has each producer's own tools write a tiny checkpoint of random weights, in `checkpoints`.

    python tests/data/make_checkpoints.py AUTOGPTQ_SOURCE AUTOAWQ_SOURCE LLAMA_CPP_BIN

It needs PyTorch, transformers, compressed-tensors, nvidia-modelopt and gguf. `digests.json` gets the shape
and a digest of each weight, as its producer dequantizes it in float32.
"""

import hashlib
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import gguf
import numpy as np
import torch
from safetensors.torch import load_file, save_file

FOLDER = Path(__file__).with_name("checkpoints")
DIGESTS = {}


def expect(model, name, values):
    values = np.ascontiguousarray(values, "<f4")
    digest = hashlib.sha256(values).hexdigest()[:16]
    DIGESTS.setdefault(model, {})[name] = f"{'x'.join(map(str, values.shape))} {digest}"


def save(model, tensors, config=None, file="config.json"):
    (FOLDER / model).mkdir(exist_ok=True)
    tensors = {name: each.detach().contiguous() for name, each in tensors.items()}
    save_file(tensors, FOLDER / model / "model.safetensors")
    if config:
        whole = {"quantization_config": config} if file == "config.json" else config
        (FOLDER / model / file).write_text(json.dumps(without_nulls(whole)) + "\n")


def without_nulls(config):
    if not isinstance(config, dict):
        return config
    return {key: without_nulls(value) for key, value in config.items() if value is not None}


def module_of(source, name):
    """Import one file of a package, without the `__init__` files that need a GPU."""
    parts = name.split(".")
    for n in range(1, len(parts)):
        package = sys.modules.setdefault(".".join(parts[:n]), types.ModuleType(".".join(parts[:n])))
        package.__path__ = [str(Path(source, *parts[:n]))]
    return importlib.import_module(name)


def on_a_grid(outputs, inputs, bits, group):
    """Return a layer that the packers round without clipping, with its scales and zero points."""
    scales = (torch.rand(outputs, inputs // group) / 16 + 0.01).half().float()
    zeros = torch.randint(1, 2**bits, scales.shape).float()
    codes = torch.randint(0, 2**bits, (*scales.shape, group))
    linear = torch.nn.Linear(inputs, outputs)
    linear.weight.data = ((codes - zeros[..., None]) * scales[..., None]).flatten(1)
    return linear, scales, zeros


def gptq(source):
    import transformers.pytorch_utils  # noqa: F401

    packer = module_of(source, "auto_gptq.nn_modules.qlinear.qlinear_cuda_old").QuantLinear
    settings = module_of(source, "auto_gptq.quantization.config").BaseQuantizeConfig
    for model, bits, group in ("gptq4", 4, 16), ("gptq8", 8, -1), ("gptq3", 3, -1):
        inputs = 64 if group > 0 else 32
        layer = packer(bits, group, inputs, 32, True)
        layer.pack(*on_a_grid(32, inputs, bits, layer.group_size), None)
        layer.bias.zero_()
        if bits != 3:
            expect(model, "up.weight", layer(torch.eye(inputs)).T + 0.0)
        config = settings(bits=bits, group_size=group, desc_act=False, sym=False).to_dict()
        save(model, layer.half().state_dict(prefix="up."), config, "quantize_config.json")


def awq(source):
    packer = module_of(source, "awq.modules.linear.gemm")
    config = module_of(source, "awq.models._config").AwqConfig(q_group_size=16)
    linear, scales, zeros = on_a_grid(32, 48, 4, 16)
    layer = packer.WQLinear_GEMM.from_linear(linear, 4, 16, False, scales.T, zeros.T)
    values = packer.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, 16)
    expect("awq", "up.weight", values.T)
    save("awq", layer.state_dict(prefix="up."), config.to_transformers_dict())


def compressed_tensors():
    from compressed_tensors import quantization as ct
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    def args(bits, kind, strategy, **more):
        return ct.QuantizationArgs(num_bits=bits, type=kind, strategy=strategy, **more)

    def scheme(weights, inputs=None):
        return ct.QuantizationScheme(targets=[], weights=weights, input_activations=inputs)

    def preset(name):
        return ct.preset_name_to_scheme(name, [])

    dynamic = args(8, "int", "token", dynamic=True)
    schemes = {
        "int4": (scheme(args(4, "int", "group", group_size=16)), 5, 32),
        "int4_zeros": (scheme(args(4, "int", "group", group_size=32, symmetric=False)), 11, 64),
        "int4_odd": (scheme(args(4, "int", "channel", symmetric=False)), 3, 21),
        "int8_packed": (scheme(args(8, "int", "group", group_size=16, symmetric=False)), 5, 32),
        "int8_rows": (scheme(args(8, "int", "channel"), dynamic), 5, 20),
        "int8_whole": (scheme(args(8, "int", "tensor", symmetric=False), dynamic), 5, 20),
        "fp8_whole": (preset("FP8"), 5, 20),
        "fp8_rows": (preset("FP8_DYNAMIC"), 8, 8),
        "fp8_tiles": (
            scheme(
                args(8, "float", "block", block_structure=[4, 16]),
                preset("FP8_DYNAMIC").input_activations,
            ),
            6,
            40,
        ),
        "nvfp4": (preset("NVFP4"), 3, 32),
        "mxfp4": (preset("MXFP4A16"), 3, 64),
        "mxfp6": (scheme(preset("MXFP4A16").weights.model_copy(update={"num_bits": 6})), 3, 64),
        "mxfp8": (preset("MXFP8A16"), 3, 64),
    }
    model = torch.nn.ModuleDict()
    for name, (each, outputs, inputs) in schemes.items():
        model[name], each.targets = torch.nn.Linear(inputs, outputs, bias=False), [name]
    groups = {name: each[0] for name, each in schemes.items()}
    ct.apply_quantization_config(model, ct.QuantizationConfig(config_groups=groups))
    for name, layer in model.items():
        w, own, overall = layer.weight.data, groups[name].weights, None
        for key, each in layer.named_parameters():
            if key.startswith("input"):
                each.data.fill_(1)
        if own.block_structure:
            w = torch.nn.functional.pad(w, (0, 8, 0, 2)).reshape(2, 4, 3, 16).transpose(1, 2)
        w = w.reshape(*layer.weight_scale.shape, -1)
        if hasattr(layer, "weight_global_scale"):
            overall = layer.weight_global_scale.data = generate_gparam(w.min(), w.max())
        scales, zeros = calculate_qparams(w.amin(-1), w.amax(-1), own, overall)
        layer.weight_scale.data = scales.float()
        if not own.symmetric:
            layer.weight_zero_point.data = zeros
        values = ct.fake_quantize(
            layer.weight.data, scales.float(), None if own.symmetric else zeros, own, overall
        )
        if overall is None:  # An integer has no negative zero.
            expect(
                "compressed-tensors",
                f"{name}.weight",
                values + 0.0 if own.type == "int" else values,
            )
        else:
            np.save(FOLDER / "compressed-tensors-nvfp4.npy", values.numpy())
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    with tempfile.TemporaryDirectory() as folder:
        compressor.update_config(folder)
        config = json.loads(Path(folder, "config.json").read_text())["quantization_config"]
    save("compressed-tensors", model.state_dict(), config)


def modelopt():
    """One layer is kept of each exported model."""
    import modelopt.torch.quantization as mtq
    import transformers
    from modelopt.torch.export import export_hf_checkpoint
    from modelopt.torch.quantization import qtensor

    settings = {
        "fp8": mtq.FP8_DEFAULT_CFG,
        "fp8_rows": mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG,
        "fp8_tiles": mtq.FP8_2D_BLOCKWISE_WEIGHT_ONLY_CFG,
        "int8": mtq.INT8_WEIGHT_ONLY_CFG,
        "nvfp4": mtq.NVFP4_DEFAULT_CFG,
        "mxfp4": mtq.MXFP4_DEFAULT_CFG,
        "mxfp8": mtq.MXFP8_DEFAULT_CFG,
        "smoothed": mtq.INT8_SMOOTHQUANT_CFG,
    }
    for name, setting in settings.items():
        width = 256 if name == "fp8_tiles" else 64
        shape = transformers.LlamaConfig(
            vocab_size=16, hidden_size=width, intermediate_size=128, num_hidden_layers=1, head_dim=4,
            num_attention_heads=8, num_key_value_heads=1, architectures=["LlamaForCausalLM"],
        )  # fmt: skip
        model = transformers.LlamaForCausalLM(shape)
        mtq.quantize(model, setting, lambda model: model(torch.arange(16)[None]))
        with tempfile.TemporaryDirectory() as folder:
            export_hf_checkpoint(model, export_dir=folder)
            stored = load_file(Path(folder, "model.safetensors"))
            config = json.loads(Path(folder, "hf_quant_config.json").read_text())
            whole = json.loads(Path(folder, "config.json").read_text())["quantization_config"]
        prefix = "model.layers.0.self_attn.k_proj."
        own = {key.removeprefix(prefix): each for key, each in stored.items() if prefix in key}
        codes, scales, size = own["weight"], own["weight_scale"], torch.Size([4, width])
        if name == "nvfp4":
            more = {"double_scale": own["weight_scale_2"], "block_sizes": {-1: 16}}
            values = qtensor.NVFP4QTensor(size, torch.float32, codes).dequantize(
                scale=scales, **more
            )
        elif name.startswith("mx"):
            kind = qtensor.MXFP4QTensor if name == "mxfp4" else qtensor.MXFP8QTensor
            values = kind(size, torch.float32, codes).dequantize(scale=scales, block_sizes={-1: 32})
        else:
            each = (
                scales.reshape(-1, 1)
                if name != "fp8_tiles"
                else scales.reshape(1, 2).repeat_interleave(128, 1)
            )
            values = codes.float() * each
        if name != "smoothed":
            expect(f"modelopt-{name}", "k_proj.weight", values)
        tensors = {f"k_proj.{key}": each for key, each in own.items()}
        if name == "fp8":
            save(f"modelopt-{name}", tensors, whole)
        else:
            save(f"modelopt-{name}", tensors, config, "hf_quant_config.json")


def deepseek_and_gpt_oss():
    """transformers has the readers of both. Any bytes are a checkpoint of theirs."""
    from transformers.integrations import finegrained_fp8, mxfp4

    def random_bytes(low, high, *shape):
        return torch.randint(low, high, shape, dtype=torch.uint8)

    codes = (torch.randn(2, 8, 32) * 50).to(torch.float8_e4m3fn)
    layers = {
        "v3.weight_scale_inv": (codes[0], torch.rand(2, 2)),
        "e8m0.scale": (codes[1], random_bytes(120, 130, 2, 2).view(torch.float8_e8m0fnu)),
        "fp4.scale": (
            random_bytes(0, 256, 3, 32).view(torch.int8),
            random_bytes(120, 130, 3, 2).view(torch.float8_e8m0fnu),
        ),
    }
    tensors, reader = {}, finegrained_fp8.Fp8Dequantize(None)
    for name, (weight, scales) in layers.items():
        own = f"{name.partition('.')[0]}.weight"
        tensors |= {own: weight.clone(), name: scales}
        expect("deepseek", own, reader._dequantize_one(weight, scales, torch.float32))
    save("deepseek", tensors, {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [4, 16]})

    blocks, scales = random_bytes(0, 256, 2, 3, 2, 16), random_bytes(120, 130, 2, 3, 2)
    values = mxfp4.convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    expect("gpt-oss", "experts.down_proj", values.transpose(1, 2))
    tensors = {"experts.down_proj_blocks": blocks, "experts.down_proj_scales": scales}
    save("gpt-oss", tensors, {"quant_method": "mxfp4"})


def llama_cpp(programs):
    kinds = "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs", "q4_0", "q5_1", "q8_0"
    with tempfile.TemporaryDirectory() as folder:
        file = gguf.GGUFWriter(plain := Path(folder, "plain.gguf"), "llama")
        settings = {"context_length": 8, "embedding_length": 256, "block_count": len(kinds)}
        settings |= {"feed_forward_length": 2, "head_count": 2, "layer_norm_rms_eps": 1e-5}
        for name, value in settings.items():
            getattr(file, f"add_{name}")(value)
        for n in range(len(kinds)):
            file.add_tensor(f"blk.{n}.ffn_up.weight", torch.randn(2, 256).numpy())
        file.write_header_to_file(), file.write_kv_data_to_file(), file.write_tensors_to_file()
        file.close()
        choices = [
            word
            for n, kind in enumerate(kinds)
            for word in ("--tensor-type", rf"blk\.{n}\.={kind}")
        ]
        whole, parts = Path(folder, "whole.gguf"), FOLDER / "llama-cpp"
        parts.mkdir()
        for command in (
            ["llama-quantize", *choices, plain, whole, "q8_0"],
            ["llama-gguf-split", "--split-max-tensors", "6", whole, parts / "model"],
        ):
            subprocess.run([Path(programs, command[0]), *command[1:]], check=True)
        tensors = gguf.GGUFReader(whole).tensors
        assert tuple(each.tensor_type.name.lower() for each in tensors) == kinds
        for each in tensors:
            expect("llama-cpp", each.name, gguf.dequantize(each.data, each.tensor_type))


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    torch.manual_seed(0)
    with torch.no_grad():
        llama_cpp(sys.argv[3])
        gptq(sys.argv[1])
        awq(sys.argv[2])
        compressed_tensors()
        deepseek_and_gpt_oss()
        modelopt()
    (FOLDER / "digests.json").write_text(json.dumps(DIGESTS, indent=1) + "\n")
