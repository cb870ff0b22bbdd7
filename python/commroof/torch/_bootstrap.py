"""Lets the library's ranks exchange their few bytes of set-up data over a process group."""

import ctypes

import torch
import torch.distributed as dist

from . import _library


class GroupAllGather:
    def __init__(self, group: dist.ProcessGroup | None, device: torch.device) -> None:
        self._group = group
        # NCCL moves only GPU tensors. Where the group has Gloo too, NCCL need not even start.
        self._device = torch.device("cpu") if "cpu:gloo" in dist.get_backend_config(group) else device
        self._failure: BaseException | None = None
        self.callback = _library.AllGather(self._gather)

    def raise_for(self, status: int) -> None:
        """Raises the process group's own exception, if that is why the library's call failed."""
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure
        _library.raise_for(status)

    def _gather(self, mine: int, size: int, joined: int) -> int:
        if self._failure is not None:
            return 1
        try:
            own = torch.frombuffer(bytearray(ctypes.string_at(mine, size)), dtype=torch.uint8).to(self._device)
            parts = [torch.empty_like(own) for _ in range(dist.get_world_size(self._group))]
            dist.all_gather(parts, own, group=self._group)
            gathered = torch.cat(parts).cpu()
            ctypes.memmove(joined, gathered.data_ptr(), gathered.numel())
        except BaseException as failure:  # noqa: BLE001 - nothing, not even Ctrl-C, can unwind through C.
            self._failure = failure
            return 1
        return 0
