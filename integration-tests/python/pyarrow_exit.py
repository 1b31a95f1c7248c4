"""Ends a script that has read a Delta table through pyarrow."""

import os
import sys
from typing import NoReturn


def exit_passed() -> NoReturn:
    """Skips Python's shutdown, which aborts if one of pyarrow's threads still holds a Python object.

    deltalake gives pyarrow files written in Python, and the threads may drop them after a read has
    returned. See https://github.com/delta-io/delta-rs/issues/2184.
    """
    sys.stdout.flush()
    os._exit(0)
