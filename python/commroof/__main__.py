"""`python -m commroof` is the `commroof` command, also where that is not on the path."""

import os
import signal
import sys

from ._binary import Error, find

if __name__ == "__main__":
    # Python ignores these signals, and the binary and the jobs that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(find(), ["commroof", *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
