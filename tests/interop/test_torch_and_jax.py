"""PyTorch tensors and JAX arrays."""

import tracemalloc

import numpy as np
import pytest
from support import DTYPES, assert_same, bits_in, run_python, values

import tilekern as tk

torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
SHARED = [
    name for name in DTYPES if hasattr(torch, name) and (bits_in(name) >= 8 or name == "bool")
]


def as_array(tensor):
    assert type(tensor) is torch.Tensor
    return (
        tensor.contiguous().view(torch.uint8).numpy().view(str(tensor.dtype).removeprefix("torch."))
    )


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("dtype", SHARED)
def test_every_dtype_of_tensor(dtype, rng):
    x = values(rng, dtype, (40, 32))
    tensor = torch.from_numpy(x.copy().view("u1")).view(getattr(torch, dtype))
    assert_same(as_array(tk.add(tensor.T, x[:, 0])), (x.T + x[:, 0]).copy())
    address = tensor.data_ptr()
    assert tk.add(x, tensor, out=tensor) is tensor
    assert (tensor.data_ptr(), tensor._version) == (address, 1)
    assert_same(as_array(tensor), x + x)


def test_results_are_tensors_by_numpys_rules():
    x = torch.tensor([[1, 9], [5, 2]], dtype=torch.int32)
    assert tk.multiply(x, 0.5).dtype == torch.float64
    assert torch.equal(tk.argmax(x), torch.tensor(1))
    assert [each.tolist() for each in tk.max_with_index(x, 0)] == [[5, 9], [1, 0]]
    assert torch.equal(tk.fuse(lambda x, y: x * y + 1)(x, x[0, 0]), x + 1)
    assert tk.explain(tk.add, x, x).shape == (1, 1, 1, 4)
    out = np.zeros((2, 2))
    assert tk.add(x, 1, out=out, where=x > 2) is out
    assert out.tolist() == [[0, 10], [6, 0]]
    with pytest.raises(TypeError, match=r"PyTorch has no dtype float4.*NumPy array"):
        tk.astype(x, "float4_e2m1fn")


def test_lazy_conjugates_and_negations():
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert torch.equal(tk.add(z.conj(), 0), z.conj())
    assert tk.add(z.conj().imag, 0).tolist() == [-2, 4]
    with pytest.raises(TypeError, match="lazily conjugated"):
        tk.add(z, 1, out=z.conj())


def test_autograd_sees_a_write():
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    tk.add(x, 1, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()
    with torch.inference_mode():
        y = torch.ones(2)
        assert tk.add(y, y, out=y).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(3, requires_grad=True), "detach"),
        (lambda: torch.ones(3).to_sparse(), "to_dense"),
        (lambda: torch.ones(3, device="meta"), "cpu"),
        (lambda: torch.empty(3, dtype=torch.float4_e2m1fn_x2), "not supported"),
    ],
)
def test_refused_tensors(make, message):
    with pytest.raises(TypeError, match=f"add: this tensor.*{message}"):
        tk.add(make(), 1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_no_operand_is_copied(dtype):
    for x in (jnp.ones(2**22, dtype), torch.ones(2**22).to(getattr(torch, dtype))):
        out = np.zeros(2**22, dtype)
        tk.add(x, x, out=out)
        tracemalloc.start()
        tk.add(x, x, out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**20
        assert (out == 2).all()


def test_jax_gives_numpy():
    assert_same(tk.add(jnp.ones(3, "bfloat16"), 1), np.full(3, 2, "bfloat16"))
    assert_same(tk.argmax(jnp.arange(4)), np.int64(3))
    with pytest.raises(TypeError, match="out must be"):
        tk.add(1, 2, out=jnp.ones(()))


def test_no_library_is_imported_unasked():
    source = (
        "import sys; tk.add([1], 2); print({'torch', 'jax', 'xarray', 'dask'} & set(sys.modules))"
    )
    assert run_python(source).stdout == "set()\n"


def test_a_tensor_can_be_resized_after_a_call():
    x, out, mask = torch.ones(4), torch.ones(4), torch.ones(4, dtype=bool)
    tk.add(x, 1, out=out, where=mask), tk.argmax(x), tk.explain(tk.add, x, x)
    assert [each.resize_(100).shape for each in (x, out, mask)] == [(100,)] * 3


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_tensors_under_transforms_are_refused():
    forward_ad, x = torch.autograd.forward_ad, torch.ones(3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        assert tk.add(x, 1).tolist() == [2] * 3
        for call in (lambda: tk.add(dual, 1), lambda: tk.add(x, 1, out=dual), lambda: tk.max(dual)):
            with pytest.raises(TypeError, match="tangent"):
                call()
    with pytest.raises(TypeError, match="no memory"):
        torch.vmap(lambda row: tk.add(row, 1))(torch.ones(2, 3))
    with pytest.raises(TypeError, match="this tensor"):
        torch.func.jvp(lambda row: tk.add(row, 1), (x,), (x,))


def test_other_libraries_dtypes():
    assert_same(tk.astype(np.ones(2), torch.bfloat16), np.ones(2, "bfloat16"))
    assert tk.add(torch.ones(2), 1, dtype=torch.float64).dtype == torch.float64
    assert tk.add(np.ones(2, "f4"), 1, dtype=jnp.float16).dtype == "f2"
    with pytest.raises(TypeError, match=r"astype: .*qint8.*pass a dtype"):
        tk.astype(np.ones(2), torch.qint8)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_an_object_with_nothing_but_dlpack(dtype):
    class Exporter:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    for array in (torch.arange(4.0).to(getattr(torch, dtype)), jnp.arange(4.0).astype(dtype)):
        assert_same(tk.add(Exporter(array), 1), np.arange(1, 5).astype(dtype))


def test_a_jax_array_on_several_devices():
    source = """
        import jax
        mesh = jax.sharding.Mesh(jax.devices("cpu"), ["rows"])
        for axes in (["rows"], []):
            sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
            assert tk.argmax(jax.device_put(np.float32([1, 2, 4, 3]), sharding)) == 2
        """
    run_python(source, XLA_FLAGS="--xla_force_host_platform_device_count=2", JAX_PLATFORMS="cpu")
