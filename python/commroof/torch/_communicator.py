import datetime

import torch
import torch.distributed as dist

from . import _operands, _operators
from ._errors import Error, UnsupportedError
from ._launcher import Launcher


class Communicator:
    """One rank's end of the all-reduce among the 2 to 8 GPUs of one machine. It is for inference.

    All ranks of the group make it together, and then make the same calls in the same order.

    Args:
        group: The process group, of NCCL or Gloo. It carries only the set-up. The default is the default group.
        device: This rank's GPU. The default is the current one.
        timeout: How long a kernel waits for a peer, in seconds or as a timedelta.
        max_bytes: `supports` declines larger tensors, for which NCCL is likely to be faster.
        max_blocks: The most thread blocks that a kernel uses, from 1 to 64.

    Raises:
        UnsupportedError: The ranks are too few, too many or on several machines, their GPUs cannot reach each
            other's memory, or the driver is too old.
    """

    def __init__(
        self,
        group: dist.ProcessGroup | None = None,
        *,
        device: torch.device | str | int | None = None,
        timeout: float | datetime.timedelta = 600,
        max_bytes: int = 4 << 20,
        max_blocks: int = 32,
    ) -> None:
        if not dist.is_initialized():
            raise Error("there is no process group yet. Call torch.distributed.init_process_group first.")
        if dist.get_rank(group) < 0:
            raise ValueError("this process is not a member of the group.")
        self.device = _gpu_of(device)
        self.max_bytes = max_bytes
        timeout_s = timeout.total_seconds() if isinstance(timeout, datetime.timedelta) else float(timeout)
        self._launcher = Launcher(group, self.device, max_blocks, timeout_s)
        self._order = _operators.make_order_token(self.device)
        self._number = _operators.register(self._launcher)

    def supports(self, x: torch.Tensor) -> bool:
        """Tells whether to use `all_reduce` for the tensor. It reads only the type, shape and device."""
        return _operands.can_sum(x, self.device) and x.numel() * x.element_size() <= self.max_bytes

    def supports_rmsnorm(
        self, x: torch.Tensor, residual: torch.Tensor | None = None, weight: torch.Tensor | None = None
    ) -> bool:
        """Tells whether to use `all_reduce_rmsnorm`. A residual or weight that is left out is taken to suit `x`."""
        return (
            _operands.can_normalise(x, self.device)
            and self.supports(x)
            and (residual is None or _operands.suits(residual, x, x.shape))
            and (weight is None or _operands.suits(weight, x, x.shape[-1:]))
        )

    def all_reduce(self, x: torch.Tensor) -> torch.Tensor:
        """Returns the sum of all ranks' `x` as a new tensor. It adds in float32, in the order of the ranks."""
        if _operators.are_needed_for(x):
            output: torch.Tensor = _operators.all_reduce(x, self._order, self._number)
            return output
        return self._launcher.all_reduce(x)

    def all_reduce_rmsnorm(
        self, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, *, weight_offset: float = 0.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns two new tensors from one kernel: the normalised output, and the new residual.

        new_residual = all_reduce(x) + residual
        output = new_residual * rsqrt(mean(new_residual ** 2) + eps) * (weight + weight_offset)

        The mean is over the last dimension. Gemma and Qwen3.5 need a `weight_offset` of 1.
        """
        if _operators.are_needed_for(x, residual, weight):
            output, new_residual = _operators.all_reduce_rmsnorm(
                x, residual, weight, eps, weight_offset, self._order, self._number
            )
            return output, new_residual
        return self._launcher.all_reduce_rmsnorm(x, residual, weight, eps, weight_offset)

    def check(self) -> None:
        """Raises if a kernel that has ended gave up. Every call does so too, but a graph's replay cannot."""
        self._launcher.check()

    def close(self) -> None:
        """Waits for the GPU and all ranks, and frees the memory. Graphs with its calls must not be replayed.

        A rank whose kernel gave up raises instead, and the others then wait for it as in any collective.
        """
        self._launcher.close()

    def __enter__(self) -> "Communicator":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # After an exception the other ranks may never come, so waiting for them would hide it.
        if error_type is None:
            self.close()


def _gpu_of(device: torch.device | str | int | None) -> torch.device:
    if not torch.cuda.is_available() or torch.version.cuda is None:
        raise UnsupportedError("the kernels need an NVIDIA GPU, and PyTorch finds none.")
    gpu = torch.device("cuda" if device is None else device)
    if gpu.type != "cuda":
        raise ValueError(f"device must be a GPU, not {gpu}.")
    return torch.device("cuda", torch.cuda.current_device() if gpu.index is None else gpu.index)
