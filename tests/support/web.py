"""A folder on 127.0.0.1, with three.js and kitbake-three, and headless Chromium to open it."""

import json
import os
import queue
import re
import runpy
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .three import NODE_MODULES

DOCS = Path(__file__).resolve().parents[2] / "docs"
PACKAGE = DOCS.parent / "engines" / "three"
EXAMPLE = DOCS.parent / "examples" / "web"
CHROMIUM = os.environ.get("KITBAKE_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_FLAGS = (
    "--headless --use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --no-proxy-server"
)
_EXAMPLE_SERVER = runpy.run_path(str(EXAMPLE / "serve.py"))


def snippets():
    return re.findall(r"```js\n(.*?)```", (DOCS / "threejs.md").read_text(encoding="utf-8"), re.DOTALL)


class _Handler(_EXAMPLE_SERVER["Handler"]):
    def do_POST(self):  # noqa: N802
        self.server.posts.put(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()


@contextmanager
def serving(folder):
    """A server with its `url`, and a queue `posts` of what pages send back."""
    handler = partial(_Handler, directory=folder, folders={"kitbake-three": PACKAGE, "three": NODE_MODULES / "three"})
    with _EXAMPLE_SERVER["Server"](("127.0.0.1", 0), handler) as server:
        server.url, server.posts = f"http://127.0.0.1:{server.server_port}/", queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_snippet(source, actor, steps, scratch):
    """Run a module that needs only three.js under Node on the folder `actor`, and return what shows after each step."""
    (scratch / "documented.mjs").write_text(source, encoding="utf-8")
    (scratch / "node_modules").symlink_to(NODE_MODULES)
    script = shutil.copy(Path(__file__).with_name("snippet.mjs"), scratch)
    with serving(actor.parent) as server:
        request = json.dumps({"page": server.url, "index": f"{actor.name}/{actor.name}.kit.json", "steps": steps})
        done = subprocess.run(["node", script], input=request, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)


def first_post(folder, page, timeout=120):
    """Open a page of the folder in Chromium, and return the first thing that it posts."""
    with serving(folder) as server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [CHROMIUM, *_FLAGS.split(), f"--user-data-dir={profile}"]
        command.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")  # Chromium does not start as root without it.
        with subprocess.Popen([*command, server.url + page], stderr=subprocess.DEVNULL) as browser:
            try:
                return server.posts.get(timeout=timeout)
            except queue.Empty:
                raise TimeoutError(f"{page} sent nothing. Chromium's exit status: {browser.poll()}") from None
            finally:
                browser.terminate()
