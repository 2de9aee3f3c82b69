"""A lock file that the system releases when its process dies."""

import contextlib
import errno
import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def acquire(path: Path) -> int | None:
        """Take the lock and return the descriptor that holds it, or None while another has it."""
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_BINARY)
        except PermissionError:
            if path in path.parent.iterdir():  # Its last holder is just deleting it.
                return None
            raise
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError as error:
            if error.errno != errno.EINVAL:  # That is from a file system without locks, where exporting must work.
                os.close(descriptor)
                return None
        return descriptor

    def release(path: Path, descriptor: int) -> None:
        """Let go of the lock, and remove its file."""
        os.close(descriptor)
        with contextlib.suppress(OSError):  # Windows refuses if the next holder has opened it already.
            path.unlink()

else:
    import fcntl

    def acquire(path: Path) -> int | None:
        """Take the lock and return the descriptor that holds it, or None while another has it."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is from a file system without locks, where exporting must still work.
            if error.errno in (errno.EAGAIN, errno.EACCES):
                os.close(descriptor)
                return None
        # The last holder may have removed the file between our opening and locking it.
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)
        return None

    def release(path: Path, descriptor: int) -> None:
        """Let go of the lock, and remove its file."""
        with contextlib.suppress(OSError):
            path.unlink()
        os.close(descriptor)
