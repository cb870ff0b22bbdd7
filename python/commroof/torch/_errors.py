class Error(RuntimeError):
    """The communicator could not be set up, or cannot be used any more."""


class UnsupportedError(Error):
    """These GPUs or ranks cannot run the kernels. Use NCCL instead."""


class DeadlineError(Error):
    """A peer did not make the same call in time. That call's outputs, and all later ones, are NaN."""
