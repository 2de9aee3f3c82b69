"""Runs the command line as `python -m kitbake.cli`."""

from . import console

if __name__ == "__main__":
    console()
