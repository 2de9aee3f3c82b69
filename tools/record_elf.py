"""Record the elf running and striking, for the README: python tools/record_elf.py out/elven"""

import argparse
import sys
from pathlib import Path

from kitbake.cli import main as kitbake

ROOT = Path(__file__).resolve().parent.parent
# Three strides of 0.6 s, so that the end meets the start.
SHOT = "--set speed=4 --trigger forward@0 --trigger strike@1.6 --at 1.2 --seconds 1.8 --angle -55 --size 320x300"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elf", help="The exported elf: `python tools/run.py example` writes out/elven")
    parser.add_argument("-o", "--output", default=str(ROOT / "docs" / "images" / "elf.gif"))
    arguments = parser.parse_args()
    graph = str(ROOT / "examples" / "elven.graph.xml")
    return kitbake(["play", arguments.elf, "--graph", graph, "--record", arguments.output, *SHOT.split()])


if __name__ == "__main__":
    sys.exit(main())
