"""The binding to plugins/kernels/c_api.cpp. It passes only addresses, so it suits any PyTorch."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

from ._errors import DeadlineError, Error, UnsupportedError

AllGather = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_void_p)

_PARAMETERS: dict[str, list[type]] = {
    "commroof_create": [POINTER(c_void_p), c_int, c_int, AllGather, c_int, c_double],
    "commroof_close": [c_void_p],
    "commroof_check": [c_void_p],
    "commroof_all_reduce": [c_void_p, c_int, c_void_p, c_void_p, c_size_t, c_void_p],
    "commroof_all_reduce_rmsnorm": [c_void_p, c_int, *[c_void_p] * 5, c_size_t, c_size_t, c_float, c_float, c_void_p],
}

# A status is 1 plus an Error::Code of include/commroof/communicator/error.hpp.
_ERRORS = {2: UnsupportedError, 5: DeadlineError}


@functools.cache
def load() -> ctypes.CDLL:
    path = Path(__file__).with_name("libcommroof-kernels.so")
    if not path.exists():
        raise UnsupportedError(f"{path} is missing. Install commroof with pip, or build it with a CUDA toolkit.")
    library = ctypes.CDLL(str(path))
    library.commroof_last_error.restype = c_char_p
    for name, parameters in _PARAMETERS.items():
        getattr(library, name).argtypes = parameters
    return library


def raise_for(status: int) -> None:
    if status != 0:
        raise _ERRORS.get(status, Error)(load().commroof_last_error().decode(errors="replace"))
