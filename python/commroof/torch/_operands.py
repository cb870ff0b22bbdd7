"""Which tensors the kernels take. Only types, shapes and devices count, so all ranks decide alike."""

import math

import torch

# The values of Element in include/commroof/communicator/plan.hpp.
ELEMENTS = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}
_NORM_TYPES = (torch.float16, torch.bfloat16)
_PAYLOAD_BYTES = 8
_HIDDEN_MULTIPLE = 4
_MAX_HIDDEN = 1 << 23


def is_dense(x: torch.Tensor) -> bool:
    return x.layout == torch.strided and not x.is_nested


def can_sum(x: torch.Tensor, device: torch.device) -> bool:
    return isinstance(x, torch.Tensor) and x.device == device and is_dense(x) and x.dtype in ELEMENTS


def can_normalise(x: torch.Tensor, device: torch.device) -> bool:
    return can_sum(x, device) and x.dtype in _NORM_TYPES and x.dim() > 0 and _is_usable_hidden_size(x.shape[-1])


def suits(other: torch.Tensor, x: torch.Tensor, shape: torch.Size) -> bool:
    return can_sum(other, x.device) and other.dtype == x.dtype and other.shape == shape


def _is_usable_hidden_size(hidden: int) -> bool:
    return 0 < hidden <= _MAX_HIDDEN and hidden % _HIDDEN_MULTIPLE == 0


def _require_tensor(name: str, x: torch.Tensor, device: torch.device) -> None:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}.")
    if x.device != device:
        raise ValueError(
            f"{name} is on {x.device}, but the communicator is on {device}, "
            "the GPU that was current or was passed as `device` when it was made."
        )
    if not is_dense(x):
        raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one.")


def require_summable(x: torch.Tensor, device: torch.device) -> None:
    _require_tensor("x", x, device)
    if x.dtype not in ELEMENTS:
        raise TypeError(f"all_reduce takes float32, float16 or bfloat16, but x is {x.dtype}.")


def require_normalisable(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, device: torch.device) -> None:
    for name, tensor in (("x", x), ("residual", residual), ("weight", weight)):
        _require_tensor(name, tensor, device)
        if x.dtype not in _NORM_TYPES:
            raise TypeError(f"all_reduce_rmsnorm takes float16 or bfloat16, but x is {x.dtype}.")
        if tensor.dtype != x.dtype:
            raise TypeError(f"{name} must have the type of x, {x.dtype}, but it is {tensor.dtype}.")
    if x.dim() == 0 or not _is_usable_hidden_size(x.shape[-1]):
        raise ValueError(
            f"the last dimension of x is the hidden size, which must be a multiple of {_HIDDEN_MULTIPLE} "
            f"from {_HIDDEN_MULTIPLE} to {_MAX_HIDDEN}, but x has the shape {tuple(x.shape)}."
        )
    if residual.shape != x.shape:
        raise ValueError(f"residual must have the shape of x, {tuple(x.shape)}, but it has {tuple(residual.shape)}.")
    if weight.shape != x.shape[-1:]:
        raise ValueError(f"weight must have the shape ({x.shape[-1]},), but it has {tuple(weight.shape)}.")


def require_norm_constants(eps: float, weight_offset: float) -> None:
    for name, value in (("eps", eps), ("weight_offset", weight_offset)):
        if not isinstance(value, (int, float)):
            raise TypeError(f"{name} must be a Python number, not {type(value).__name__}.")
        if not math.isfinite(value):
            raise ValueError(f"{name} must be finite, but it is {value}.")
    if eps < 0:
        raise ValueError(f"eps must be 0 or more, but it is {eps}.")


def packed(x: torch.Tensor) -> torch.Tensor:
    """Returns the tensor itself if the kernels can read it where it lies, and otherwise a copy."""
    if x.is_contiguous() and x.data_ptr() % _PAYLOAD_BYTES == 0 and not x.is_neg():
        return x
    return x.clone(memory_format=torch.contiguous_format)


def empty_like(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)
