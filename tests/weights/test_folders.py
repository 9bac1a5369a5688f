"""safetensors files, and folders as people have them."""

import json
import shutil
import sys

import fuzz_weights
import numpy as np
import pytest
from checkpoints import FOLDER, read_tensors, write_tensors
from support import run_python

import tilekern as tk

SHARDS = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"


@pytest.fixture
def sharded(tmp_path):
    """One layer's tensors are spread over both shards."""
    tensors = read_tensors(FOLDER / "awq" / "model.safetensors")
    homes = {name: SHARDS[n % 2] for n, name in enumerate(tensors)}
    for shard in SHARDS:
        write_tensors(
            tmp_path / shard, {name: tensors[name] for name in homes if homes[name] == shard}
        )
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": homes}))
    shutil.copy(FOLDER / "awq" / "config.json", tmp_path)
    return tmp_path


def check_is_the_model(path):
    got, wanted = tk.load_weights(path), tk.load_weights(FOLDER / "awq")
    assert got.keys() == {"up.bias", "up.weight"}
    for field in "data", "scales", "zero_points":
        np.testing.assert_array_equal(
            *(getattr(each["up.weight"], field) for each in (got, wanted))
        )


def test_every_dtype_is_mapped_as_it_is(rng, tmp_path):
    dtypes = *"?bBhHiIqQefdF", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"
    tensors = {
        f"a.{n}": rng.uniform(0.5, 99, (3, n + 1)).astype(each) for n, each in enumerate(dtypes)
    }
    tensors |= {
        "empty": np.ones((0, 3), "f4"),
        "number": np.float32(3),
        "b.weight": np.ones((2, 2), "i1"),
    }
    write_tensors(path := tmp_path / "ü.safetensors", tensors)
    weights = tk.load_weights(path)
    assert weights.keys() == tensors.keys()
    for name, each in weights.items():
        assert type(each) is np.ndarray
        assert (each.flags.writeable, each.flags.owndata) == (False, False)
        np.testing.assert_array_equal(each, tensors[name], strict=True)


def test_a_header_without_padding_leaves_the_data_unaligned(tmp_path):
    header = b'{"w":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]}}'
    path = tmp_path / "m.safetensors"
    path.write_bytes(
        len(header).to_bytes(8, "little") + header + np.arange(4, dtype="<f4").tobytes()
    )
    weight = tk.load_weights(path)["w"]
    assert not weight.flags.aligned
    assert (weight @ np.float32([1, 2])).tolist() == [2, 8]


def test_shards_with_and_without_their_index(sharded):
    for other in "consolidated.safetensors", f"._{SHARDS[0]}":
        (sharded / other).write_text("not a part of it")
    check_is_the_model(sharded)
    check_is_the_model(sharded / INDEX)
    (sharded / INDEX).unlink()
    with pytest.raises(ValueError, match="several models; pass one of consolidated"):
        tk.load_weights(sharded)
    (sharded / "consolidated.safetensors").unlink()
    check_is_the_model(sharded)
    with pytest.raises(ValueError, match=r"up\.weight \(awq\): up\..* is missing"):
        tk.load_weights(sharded / SHARDS[1])


@pytest.mark.parametrize("has_index", [False, True])
def test_a_missing_shard(has_index, sharded):
    for name in SHARDS[0], *[INDEX] * (not has_index):
        (sharded / name).unlink()
    with pytest.raises(ValueError, match=f"{SHARDS[0]}: this shard is missing"):
        tk.load_weights(sharded)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_cache_of_links(sharded):
    (snapshot := sharded / "snapshots" / "main").mkdir(parents=True)
    for n, name in enumerate([*SHARDS, INDEX, "config.json"]):
        (sharded / name).rename(sharded / f"blob{n}")
        (snapshot / name).symlink_to(f"../../blob{n}")
    check_is_the_model(snapshot)
    check_is_the_model(snapshot / INDEX)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_with_a_byte_order_mark(encoding, sharded):
    config = json.loads((path := sharded / "config.json").read_text())
    path.write_text(json.dumps({"é": 1, "text_config": config}, ensure_ascii=False), encoding)
    check_is_the_model(sharded)


@pytest.mark.parametrize("shard", ["../x", "/x", "a/../../x", "..\\x", "C:x"])
def test_an_index_stays_in_its_folder(shard, tmp_path):
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": {"w": shard}}))
    with pytest.raises(ValueError, match="w: the index puts it outside the folder"):
        tk.load_weights(tmp_path)


def test_the_index_says_which_copy_counts(tmp_path):
    for n, shard in enumerate(SHARDS):
        write_tensors(tmp_path / shard, {"a": np.float32(n), "b": np.float32(n)})
    with pytest.raises(ValueError, match="a: an earlier shard has it too"):
        tk.load_weights(tmp_path)
    homes = {"a": SHARDS[1], "b": SHARDS[0]}
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": homes}))
    assert tk.load_weights(tmp_path) == {"a": 1, "b": 0}
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": homes | {"c": SHARDS[0]}}))
    with pytest.raises(ValueError, match=r"c: the index puts it in .*, which lacks it"):
        tk.load_weights(tmp_path)


def test_a_file_of_floats_needs_no_config(tmp_path):
    write_tensors(path := tmp_path / "m.safetensors", {"w": np.ones(2, "f4")})
    (tmp_path / "config.json").write_text("// of another program")
    assert [*tk.load_weights(path)] == ["w"]
    with pytest.raises(ValueError, match=r"config\.json: Expecting value"):
        tk.load_weights(tmp_path)


def test_what_is_no_checkpoint(tmp_path):
    with pytest.raises(FileNotFoundError):
        tk.load_weights(tmp_path / "absent")
    with pytest.raises(ValueError, match=r"no \.safetensors or \.gguf file"):
        tk.load_weights(tmp_path)
    whole = (FOLDER / "awq" / "model.safetensors").read_bytes()
    for data in b"", whole[:5], whole[:100], whole[:-1], b"PK\3\4" * 99:
        (path := tmp_path / "model.safetensors").write_bytes(data)
        with pytest.raises(
            ValueError, match=r"load_weights: .*model\.safetensors: it is truncated"
        ):
            tk.load_weights(path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match="git lfs pull"):
        tk.load_weights(path)


def test_it_imports_only_what_the_file_needs():
    source = f"""
        import sys
        def loaded():
            names = "tilekern._weights", "safetensors", "gguf", "torch", "numba"
            return [name for name in names if name in sys.modules]
        print(loaded())
        for name in "llama-cpp", "gptq4":
            tk.load_weights({str(FOLDER)!r} + "/" + name)
            print(loaded())
    """
    assert run_python(source).stdout.splitlines() == [
        "[]",
        "['tilekern._weights']",
        "['tilekern._weights', 'safetensors']",
    ]


def test_damage_at_random(tmp_path):
    tk.load_weights(FOLDER / "deepseek")  # Its imports are not to be counted.
    assert {fuzz_weights.run(seed, tmp_path / str(seed)) for seed in range(150)} == {False, True}


@pytest.mark.parametrize(
    "numbers",
    [
        ("00000-of-00001", "00001-of-00001"),
        ("00001-of-000002", "00002-of-000002"),
        ("1-of-2", "2-of-2"),
    ],
)
def test_shards_that_are_numbered_otherwise(numbers, sharded):
    (sharded / INDEX).unlink()
    for shard, number in zip(SHARDS, numbers, strict=True):
        (sharded / shard).rename(sharded / f"model-{number}.safetensors")
    check_is_the_model(sharded)


def test_shards_of_an_earlier_save_are_another_model(sharded):
    (sharded / INDEX).unlink()
    write_tensors(sharded / "model-00001-of-00001.safetensors", {"w": np.ones(2, "f4")})
    with pytest.raises(ValueError, match="several models"):
        tk.load_weights(sharded)


@pytest.mark.parametrize(("model", "leaf"), [("gptq4", "up.g_idx"), ("awq", "up.bias")])
def test_one_shard_must_hold_all_of_a_quantized_weight(model, leaf, tmp_path):
    folder = shutil.copytree(FOLDER / model, tmp_path / model)
    tensors = read_tensors(folder / "model.safetensors")
    homes = {name: SHARDS[name == leaf] for name in tensors}
    write_tensors(folder / SHARDS[0], {name: tensors[name] for name in tensors.keys() - {leaf}})
    (folder / INDEX).write_text(json.dumps({"weight_map": homes}))
    if leaf == "up.bias":
        assert [*tk.load_weights(folder / SHARDS[0])] == ["up.weight"]
    else:
        with pytest.raises(ValueError, match=rf"up\.weight: up\.g_idx is in {SHARDS[1]}"):
            tk.load_weights(folder / SHARDS[0])


@pytest.mark.parametrize("keys", [["llm_config"], ["text_config", "thinker_config"]])
def test_the_config_of_a_part_of_the_model(keys, sharded):
    config = json.loads((path := sharded / "config.json").read_text())
    for key in keys:
        config = {"vision_config": {}, key: config}
    path.write_text(json.dumps(config))
    check_is_the_model(sharded)


def test_parts_of_the_model_that_are_quantized_differently(sharded):
    config = json.loads((path := sharded / "config.json").read_text())
    other = {"quantization_config": {"quant_method": "gptq"}}
    path.write_text(json.dumps({"text_config": config, "vision_config": other}))
    with pytest.raises(ValueError, match="several quantization_config"):
        tk.load_weights(sharded)


def test_codes_whose_scales_are_named_under_them(tmp_path):
    """bitsandbytes saves them so, often in a lone file."""
    tensors = {"up.weight": np.ones((32, 1), "u1"), "up.weight.absmax": np.ones(1, "f4")}
    write_tensors(path := tmp_path / "nf4.safetensors", tensors)
    with pytest.raises(ValueError, match=r"up\.weight \(no quantization_config\).* absmax"):
        tk.load_weights(path)
