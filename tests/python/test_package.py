"""What the PyTorch package does without a GPU. on_gpu.py has the rest."""

import ctypes
import subprocess

import pytest
import torch
import torch.distributed as dist
from torch.fx.experimental.proxy_tensor import make_fx

import commroof.torch
from commroof.torch import _bootstrap, _library, _operands, _operators

CPU = torch.device("cpu")
X, WEIGHT = torch.zeros(2, 3, 8, dtype=torch.bfloat16), torch.zeros(8, dtype=torch.bfloat16)


@pytest.fixture
def group(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


class RecordingLauncher:
    """Stands for two ranks with the same input."""

    def __init__(self):
        self.calls = []

    def all_reduce(self, x):
        self.calls.append(("all_reduce", x.flatten()[0].item()))
        return (2 * x).contiguous()

    def all_reduce_rmsnorm(self, x, residual, weight, eps, weight_offset):
        self.calls.append(("all_reduce_rmsnorm", eps, weight_offset))
        return x * weight, 2 * x + residual


@pytest.fixture
def comm():
    comm = object.__new__(commroof.torch.Communicator)
    comm.device, comm.max_bytes, comm._launcher = CPU, 96, RecordingLauncher()
    comm._order = _operators.make_order_token(CPU)
    comm._number = _operators.register(comm._launcher)
    return comm


@pytest.mark.parametrize(
    ("operands", "error", "words"),
    [
        ((X.float(), X.float(), WEIGHT.float()), TypeError, "float16 or bfloat16, but x is torch.float32"),
        ((X, X.half(), WEIGHT), TypeError, "residual must have the type of x"),
        ((X, X, WEIGHT.float()), TypeError, "weight must have the type of x"),
        ((X, None, WEIGHT), TypeError, "residual must be a tensor, not NoneType"),
        ((X.to_sparse(), X, WEIGHT), TypeError, "x must be a dense tensor"),
        ((X, X, WEIGHT.to("meta")), ValueError, "weight is on meta, but the communicator is on cpu"),
        ((X, X[0], WEIGHT), ValueError, r"residual must have the shape of x, \(2, 3, 8\), but it has \(3, 8\)"),
        ((X, X, WEIGHT[None]), ValueError, r"weight must have the shape \(8,\)"),
        ((X[..., :6], X[..., :6], WEIGHT[:6]), ValueError, "multiple of 4"),
        ((WEIGHT[0], WEIGHT[0], WEIGHT), ValueError, r"the shape \(\)"),
    ],
)
def test_wrong_operands_are_named(operands, error, words):
    with pytest.raises(error, match=words):
        _operands.require_normalisable(*operands, CPU)


@pytest.mark.parametrize("eps", [-1, float("nan"), None, torch.tensor(1e-5)])
def test_wrong_epsilons_are_named(eps):
    with pytest.raises((TypeError, ValueError), match="eps must be"):
        _operands.require_norm_constants(eps, 0.0)


def test_supports_declines_what_a_call_would_refuse_and_what_is_large(comm):
    assert comm.supports(X)
    assert comm.supports_rmsnorm(X.transpose(0, 1))
    assert comm.supports(WEIGHT.float())
    assert not comm.supports_rmsnorm(WEIGHT.float())
    assert not comm.supports_rmsnorm(WEIGHT[:6])
    assert comm.supports_rmsnorm(X, X, WEIGHT)
    assert not comm.supports_rmsnorm(X, X.float(), WEIGHT)
    assert not comm.supports_rmsnorm(X, X, WEIGHT[:4])
    for x in (X.float(), WEIGHT.double(), WEIGHT.int(), X.to("meta"), X.to_sparse(), None):
        assert not comm.supports(x)
        assert not comm.supports_rmsnorm(x)


def test_only_tensors_that_the_kernel_cannot_read_are_copied():
    values = torch.arange(16, dtype=torch.float16)
    assert _operands.packed(values[4:]).data_ptr() == values[4:].data_ptr()
    for view in (values[1:], values[::2], values.view(4, 4).T, values[:1].expand(4)):
        copy = _operands.packed(view)
        assert copy.is_contiguous()
        assert copy.data_ptr() % 8 == 0
        assert torch.equal(copy, view)


def test_it_compiles_into_one_graph_that_keeps_unused_calls(comm):
    def layer(x, weight):
        comm.all_reduce(x)
        if comm.supports_rmsnorm(x):
            return comm.all_reduce_rmsnorm(x, x, weight, 0.5, weight_offset=1.0)
        return None

    with torch.inference_mode():
        _, residual = torch.compile(layer, fullgraph=True)(X + 1, WEIGHT)
    assert torch.equal(residual, X + 3)
    assert comm._launcher.calls == [("all_reduce", 1), ("all_reduce_rmsnorm", 0.5, 1.0)]


def test_the_compiler_keeps_the_order_whichever_result_is_used_first(comm):
    def layer(a, b):
        first, second = comm.all_reduce(a), comm.all_reduce(b)
        return second.sum(), first + second

    with torch.no_grad():
        torch.compile(layer, fullgraph=True)(X + 1, X + 2)
    assert comm._launcher.calls == [("all_reduce", 1), ("all_reduce", 2)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)])
def test_other_tracers_record_the_call(comm, trace):
    traced = trace(lambda x: comm.all_reduce(x), X + 1)
    assert torch.equal(traced(X + 3), X + 6)
    assert comm._launcher.calls[-1] == ("all_reduce", 3)


def test_backward_fails_instead_of_losing_the_gradient(comm):
    output, _ = comm.all_reduce_rmsnorm(X, X, torch.nn.Parameter(WEIGHT), 1e-5)
    with pytest.raises(RuntimeError, match="autograd"):
        output.sum().backward()


def test_it_says_that_it_needs_a_process_group():
    with pytest.raises(commroof.torch.Error, match="init_process_group"):
        commroof.torch.Communicator()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.usefixtures("group")
def test_without_a_gpu_an_engine_is_told_to_fall_back():
    with pytest.raises(commroof.torch.UnsupportedError, match="NVIDIA GPU"):
        commroof.torch.Communicator()


def create(ranks, rank=7):
    all_gather = _bootstrap.GroupAllGather(None, CPU)
    handle = ctypes.c_void_p()
    all_gather.raise_for(_library.load().commroof_create(ctypes.byref(handle), rank, ranks, all_gather.callback, 32, 1))


@pytest.mark.usefixtures("group")
def test_the_errors_of_the_library_and_of_the_group_reach_the_caller(monkeypatch):
    with pytest.raises(commroof.torch.UnsupportedError, match="2 to 8 ranks, not 1"):
        create(ranks=1)
    # This message makes the round trip through the group.
    with pytest.raises(commroof.torch.Error, match="rank 7: the rank must be from 0"):
        create(ranks=2)
    if not torch.cuda.is_available():
        with pytest.raises(commroof.torch.UnsupportedError, match="CUDA failed"):
            create(ranks=2, rank=0)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(dist, "all_gather", interrupt)
    with pytest.raises(KeyboardInterrupt):
        create(ranks=2)


def test_the_library_needs_neither_pytorch_nor_a_cuda_runtime_and_exports_only_its_own_names():
    def output_of(*command):
        return subprocess.run([*command, _library.load()._name], capture_output=True, text=True, check=True).stdout

    needs = output_of("readelf", "--dynamic")
    assert not any(name in needs for name in ("libtorch", "libc10", "libcudart", "libpython"))
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols").split()
    assert {name.split("_")[0] for name in names} == {"commroof"}
