"""The calls as PyTorch operators, which torch.compile keeps whole within its graph."""

import itertools
import weakref

import torch

from . import _operands
from ._errors import Error
from ._launcher import Launcher

# An operator takes only tensors and numbers, so it finds its communicator by number.
_launchers: weakref.WeakValueDictionary[int, Launcher] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def register(launcher: Launcher) -> int:
    number = next(_numbers)
    _launchers[number] = launcher
    return number


def _launcher(number: int) -> Launcher:
    if number not in _launchers:
        raise Error("the communicator that this graph was traced with no longer exists.")
    return _launchers[number]


def make_order_token(device: torch.device) -> torch.Tensor:
    """The operators claim to write to this tensor, so the compiler can neither drop nor reorder a call.

    Ranks whose graphs differ would otherwise add up each other's unrelated tensors.
    """
    with torch.inference_mode(False):
        token = torch.zeros(1, dtype=torch.int32, device=device)
    # The compiler makes CUDA graphs only if every input that is written to stays in its place.
    torch._dynamo.mark_static_address(token)
    return token


@torch.library.custom_op("commroof::all_reduce", mutates_args=["order"])
def all_reduce(x: torch.Tensor, order: torch.Tensor, communicator: int) -> torch.Tensor:
    return _launcher(communicator).all_reduce(x)


@torch.library.custom_op("commroof::all_reduce_rmsnorm", mutates_args=["order"])
def all_reduce_rmsnorm(
    x: torch.Tensor,
    residual: torch.Tensor,
    weight: torch.Tensor,
    eps: float,
    weight_offset: float,
    order: torch.Tensor,
    communicator: int,
) -> tuple[torch.Tensor, torch.Tensor]:
    return _launcher(communicator).all_reduce_rmsnorm(x, residual, weight, eps, weight_offset)


all_reduce.register_fake(lambda x, *_: _operands.empty_like(x))
all_reduce_rmsnorm.register_fake(lambda x, *_: (_operands.empty_like(x), _operands.empty_like(x)))


def are_needed_for(*tensors: torch.Tensor) -> bool:
    """Eager inference skips the operators, since the dispatcher would take longer than the kernel.

    A tracer sees nothing but operators. Where autograd is recording, they make `backward` fail, instead of losing
    the gradient unnoticed.
    """
    if torch.compiler.is_compiling() or torch.overrides.has_torch_function(tensors):
        return True
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return True
    if not all(isinstance(tensor, torch.Tensor) for tensor in tensors):
        return False
    records = torch.is_grad_enabled()
    return any(
        type(tensor) not in (torch.Tensor, torch.nn.Parameter) or (records and tensor.requires_grad)
        for tensor in tensors
    )
