"""Owns one rank's end in the library, and launches its kernels on PyTorch's current stream."""

import ctypes
from collections.abc import Callable

import torch
import torch.distributed as dist

from . import _library, _operands
from ._bootstrap import GroupAllGather
from ._errors import Error


class Launcher:
    def __init__(
        self, group: dist.ProcessGroup | None, device: torch.device, max_blocks: int, timeout_s: float
    ) -> None:
        self._device = device
        self._library = _library.load()
        self._all_gather = GroupAllGather(group, device)
        self._handle = ctypes.c_void_p()
        self._last_stream = torch.cuda.current_stream(device)
        rank, ranks = dist.get_rank(group), dist.get_world_size(group)
        with torch.cuda.device(device):
            # This also gives the thread the GPU's context, from which the library learns the device.
            torch.cuda.synchronize()
            status = self._library.commroof_create(
                ctypes.byref(self._handle), rank, ranks, self._all_gather.callback, max_blocks, timeout_s
            )
        self._all_gather.raise_for(status)

    def all_reduce(self, x: torch.Tensor) -> torch.Tensor:
        _operands.require_summable(x, self._device)
        x = _operands.packed(x)
        output = _operands.empty_like(x)
        element = _operands.ELEMENTS[x.dtype]
        self._launch(self._library.commroof_all_reduce, element, x.data_ptr(), output.data_ptr(), x.numel())
        return output

    def all_reduce_rmsnorm(
        self, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float, weight_offset: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        _operands.require_normalisable(x, residual, weight, self._device)
        _operands.require_norm_constants(eps, weight_offset)
        inputs = [_operands.packed(tensor) for tensor in (x, residual, weight)]
        outputs = _operands.empty_like(x), _operands.empty_like(x)
        addresses = [tensor.data_ptr() for tensor in (*inputs, *outputs)]
        hidden = x.shape[-1]
        self._launch(
            self._library.commroof_all_reduce_rmsnorm,
            _operands.ELEMENTS[x.dtype],
            *addresses,
            x.numel() // hidden,
            hidden,
            eps,
            weight_offset,
        )
        return outputs

    def check(self) -> None:
        if self._handle:
            _library.raise_for(self._library.commroof_check(self._handle))

    def close(self) -> None:
        if not self._handle:
            return
        with torch.cuda.device(self._device):
            torch.cuda.synchronize()
            self.check()
            handle, self._handle = self._handle, ctypes.c_void_p()
            self._all_gather.raise_for(self._library.commroof_close(handle))

    def _launch(self, function: Callable[..., int], *arguments: float) -> None:
        if not self._handle:
            raise Error("the communicator has been closed.")
        if torch.cuda.current_device() != self._device.index:
            with torch.cuda.device(self._device):
                self._launch(function, *arguments)
            return
        stream = torch.cuda.current_stream(self._device)
        if stream != self._last_stream:
            self._follow_last_stream(stream)
        _library.raise_for(function(self._handle, *arguments, stream.cuda_stream))

    def _follow_last_stream(self, stream: torch.cuda.Stream) -> None:
        """A rank's kernels share its mailbox, so two of them must never run at the same time."""
        with torch.cuda.stream(self._last_stream):
            was_capturing = torch.cuda.is_current_stream_capturing()
        # CUDA allows no dependency into or out of a capture.
        if was_capturing == torch.cuda.is_current_stream_capturing():
            stream.wait_stream(self._last_stream)
        self._last_stream = stream
