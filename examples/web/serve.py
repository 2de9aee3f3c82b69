"""Serve this page on 127.0.0.1, with an exported elf and the two packages. `python tools/run.py web` starts it."""

import argparse
import contextlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = Path(__file__).resolve().parent
PACKAGE = PAGE.parents[1] / "engines" / "three"


class Handler(SimpleHTTPRequestHandler):
    """This serves `directory`, and each of the other `folders` under its name."""

    # Windows may list .js as plain text, which a browser does not run as a module.
    extensions_map = SimpleHTTPRequestHandler.extensions_map | {".js": "text/javascript"}

    def __init__(self, *arguments, directory: Path, folders: dict[str, Path]) -> None:
        self.folders = folders
        super().__init__(*arguments, directory=directory)

    def translate_path(self, path: str) -> str:
        local = super().translate_path(path)
        first, *rest = Path(local).relative_to(self.directory).parts or [""]
        return str(self.folders[first].joinpath(*rest)) if first in self.folders else local

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # A new export shows on the next reload.
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # An actor's files are asked for at once.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elf", type=Path, help="the elf's folder, with its compiled graph")
    elf = parser.parse_args().elf
    folders = {"elven": elf, "kitbake-three": PACKAGE, "three": PACKAGE / "node_modules" / "three"}
    for folder in folders.values():
        if not folder.is_dir():
            parser.exit(1, f"There is no folder {folder}. Run `python tools/run.py web`, which makes it.\n")
    with Server(("127.0.0.1", 0), partial(Handler, directory=PAGE, folders=folders)) as server:
        print(f"Play at http://127.0.0.1:{server.server_port}/ and press Ctrl+C here to stop.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
