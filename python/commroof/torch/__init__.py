"""commroof's all-reduce, and its fusion with a residual add and RMSNorm, for PyTorch.

comm = commroof.torch.Communicator()
y = comm.all_reduce(x)
y, residual = comm.all_reduce_rmsnorm(x, residual, weight, eps)
"""

from ._communicator import Communicator
from ._errors import DeadlineError, Error, UnsupportedError

__all__ = ["Communicator", "DeadlineError", "Error", "UnsupportedError"]
