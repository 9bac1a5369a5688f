"""Reading manifests: TOML, pyproject.toml and ExecuTorch's YAML."""

import random

import pytest
import yaml
from support import ALL_REALS, DTYPES

from tilekern._ir.catalog import COMPOUNDS, OPS, by_any_name
from tilekern._ship.manifests.reading import read_manifests

TOML = """format = 1  # café
[ops]
add = ["float16", "bfloat16"]
mod = ["int8"]
argmax = "all"
[fused]
"myapp.layers:gate" = ["float32"]
"""
SELECTED = {
    "add": {"float16", "bfloat16"},
    "remainder": {"int8"},
    "argmax": set(DTYPES),
    "myapp.layers:gate": {"float32"},
}
YAML = """include_all_operators: false
et_kernel_metadata:
  aten::add.out: &keys [v1/6;0|6;0|6;0, "v1/5;0,1|13;|15;0"]
  aten::addmm.out: *keys
  aten::sub.out: [v1/11;0|3;0]
operators:
  aten::add.out: {include_all_overloads: false}
  aten::argmin.out: {}
"""


@pytest.fixture
def read(tmp_path):
    def read(*contents, name="manifest.toml"):
        paths = [tmp_path / f"{n}{name}" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifests(paths, by_any_name())

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_as_editors_save_it(read, encoding, newline):
    assert read(TOML.replace("\n", newline).encode(encoding))[0] == SELECTED
    assert read(YAML.replace("\n", newline).encode(encoding), name=".YML") == read(
        YAML, name=".yaml"
    )


def test_pyproject_and_unions(read):
    project = '[project]\nname = "app"\n[tool.tilekern.ops]\nadd = ["int8"]\nremainder = ["bool"]\n'
    more = {"add": {"float16", "bfloat16", "int8"}, "remainder": {"int8", "bool"}}
    assert read(TOML, project)[0] == SELECTED | more


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[ops]\nmultipy = ["float32"]', "unknown op: 'multipy'.*'multiply'"),
        ('[ops]\nadd = ["flaot32"]', "unknown dtype for add: 'flaot32'.*'float32'"),
        ('[ops]\n"add; rm -rf" = ["bool"]', "unknown op"),
        ('[op]\nadd = ["float32"]', "unknown key: 'op'.*'ops'"),
        ('[ops]\nadd = "float32"', 'add must be a list.*"all"'),
        ('[fused]\n"os.system(1)" = ["bool"]', "not an import path"),
        ('[ops]\nadd = ["u2"]', "nearest valid name is 'uint16'"),
        ("format = 4\n[things]\nnew = 1", "format is newer"),
        ('format = "1"', "format must be"),
        ("ops = 3", "ops must be a table"),
        ("[ops]\nadd = [", "malformed TOML"),
        ("[ops]\nadd = []", "selection is empty"),
        ("", "selection is empty"),
        ('[project]\nname = "app"', r"no \[tool.tilekern\]"),
        (TOML.encode("cp1252"), "save it as UTF-8"),
        pytest.param("#" * 17_000_000, "over 16 MB", id="large"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep array"),
        pytest.param("a" + ".a" * 100_000 + " = 1", "nested too deeply", id="deep key"),
        pytest.param(
            "".join(f"k{n}{' . a' * 20} = 1\n" for n in range(9999)), "dotted keys", id="many keys"
        ),
    ],
)
def test_bad_toml(read, content, message):
    with pytest.raises(ValueError, match=rf"0manifest\.toml: .*{message}"):
        read(content)


def test_dots_that_are_no_keys(read):
    assert read(f"# {'.' * 9999}\n# {'1.' * 500}\n{TOML}")[0] == SELECTED


def test_a_kernel_key_without_tensors(read):
    text = (
        "et_kernel_metadata: {aten::mul.out: [v1, v1/6;0], aten::argmax.out: [v1], prim::add: [v1]}"
    )
    assert read(text, name=".yaml")[0] == {"multiply": {"float32"}, "argmax": set(ALL_REALS)}


@pytest.mark.parametrize("end", ["1", "1.5"])
def test_numbers_are_not_converted(read, end):
    text = f"operators: {{aten::argmax.out: {{debug_info: {'1:' * 500_000}{end}}}}}"
    assert read(text, name=".yaml")[0] == {"argmax": set(ALL_REALS)}


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.toml: .*No such file"):
        read_manifests([tmp_path / "absent.toml"], by_any_name())


def test_executorch_keys(read):
    selection, skipped = read(YAML, name=".yaml")
    floats = {"float32", "float16", "bfloat16"}
    assert selection == {
        "add": floats,
        "axpy": {*floats, "bool", "int32"},
        "subtract": {"int32"},
        "argmin": set(ALL_REALS),
    }
    assert skipped == [
        "aten::add.out: dtype number 13",
        "aten::addmm.out: no such op",
        "aten::sub.out: subtract on bool",
    ]
    assert read("include_all_operators: true", name=".yaml")[0].keys() == {*OPS, *COMPOUNDS}


@pytest.mark.parametrize(
    ("name", "ops"),
    {
        "aten::pow.Tensor_Scalar_out": "power",
        "aten::gt.Scalar_out": "greater",
        "aten::mul_.Tensor": "multiply",
        "aten::amax.out": "max",
        "aten::max.unary_out": "max",
        "aten::max.out": "maximum",
        "aten::max.dim_max": "max_with_index",
        "aten::min.dim_min": "min_with_index",
        "aten::div.out": "divide",
        "aten::div.out_mode": "divide floor_divide",
        "aten::atan2.out": "arctan2",
        "aten::_to_copy.out": "astype",
        "dim_order_ops::_to_dim_order_copy.out": "astype",
    }.items(),
)
def test_executorch_names(read, name, ops):
    text = yaml.dump({"et_kernel_metadata": {name: ["v1/6;0|24;0"], "mine::add.out": ["default"]}})
    assert read(text, name=".yaml")[0] == dict.fromkeys(
        ops.split(), frozenset({"float32", "float8_e4m3fn"})
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("operators: [", "malformed YAML"),
        ("operators: !!python/object/apply:os.getcwd []", "malformed YAML"),
        ("- 1", "not ExecuTorch's"),
        ("operators: [aten::add.out]", "must be a mapping"),
        ("operators: {aten::addmm.out: {}}", "selection is empty.*addmm"),
        ("et_kernel_metadata: {aten::add.out: [v2/6;0]}", "kernel key 'v2/6;0'"),
        ("include_all_operators: 'false'", "true or false"),
        pytest.param("operators: " + "[" * 100_000, "nesting depth|nested too deeply", id="deep"),
        pytest.param("operators: " + "[" * 40 + "]" * 40, "nested too deeply", id="deep and whole"),
        pytest.param(
            "a0: &a0 {k: 1}\n"
            + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
            "aliases",
            id="alias bomb",
        ),
        pytest.param(f"operators: [&a {'x' * 10**5}{', *a' * 999}]", "aliases", id="long aliases"),
    ],
)
def test_bad_yaml(read, content, message):
    with pytest.raises(ValueError, match=rf"(?s)0\.yaml: .*{message}"):
        read(content, name=".yaml")


@pytest.mark.parametrize(("text", "name"), [(TOML, ".toml"), (YAML, ".yaml")])
def test_mangled_files_are_read_or_refused(read, text, name):
    chance, refused = random.Random(0), []
    pieces = [
        *"[]{}\"'=:,.;|&*!#-\n\0\t ",
        "!!int ",
        "!!timestamp ",
        "1",
        "true",
        "2026-13-45",
        "<<: ",
        "? ",
    ]
    for _ in range(1500):
        at, length = chance.randrange(len(text)), chance.choice([0, 1, 1, 5, 20])
        try:
            selection = read(
                text[:at]
                + "".join(chance.choices(pieces, k=chance.randrange(3)))
                + text[at + length :],
                name=name,
            )[0]
        except ValueError as error:
            refused.append(str(error))
        else:
            assert all(
                (op in OPS or ":" in op) and dtypes <= set(DTYPES)
                for op, dtypes in selection.items()
            )
    assert refused
    assert all(f"0{name}: " in message for message in refused)


GROUP = """
[[groups]]
steps = [{ op = "operand", type = "float32", is_kept = false }, { op = "exp", args = [0] }]
results = [[1, "float32"]]
"""


@pytest.mark.parametrize(
    "text",
    [
        GROUP,
        "format = 1" + GROUP,
        "grouping = 2" + GROUP,
        GROUP.replace("[[groups]]", "[[tool.tilekern.groups]]"),
    ],
)
def test_groups_without_their_format_line(read, text):
    with pytest.raises(ValueError, match=r"manifest\.toml: .*needs the line `format = 2`"):
        read(text)


def test_groups_of_any_grouping_are_read(read):
    old, new = "format = 2" + GROUP, "format = 2\ngrouping = 2" + GROUP
    for texts in [old], [old, new], [new.replace("grouping = 2", "grouping = 3")]:
        assert read(*texts)[0].groups == read(new)[0].groups != set()
    for wrong in "0", "true", '"2"':
        with pytest.raises(ValueError, match="grouping must be"):
            read(new.replace("grouping = 2", f"grouping = {wrong}"))
