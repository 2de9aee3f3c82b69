"""The player's window on a virtual screen, with real keys and clicks. Its title and its pixels tell what it did."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

import elf
from support.commands import KITBAKE, running, wait_for

pytestmark = [
    pytest.mark.once,
    pytest.mark.skipif(not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="it needs Xvfb and xdotool"),
]
pytest.importorskip("panda3d")

WIDTH, HEIGHT = 720, 480
SCENE = np.s_[50:410, 220:500]  # Between the panels.
BONE, AXIS, ALARM = (255, 128, 0), (0, 77, 255), (160, 42, 42)


class Player:
    def __init__(self, process, display, folder):
        self.process, self.display, self.folder = process, display, folder
        self.window = wait_for(lambda: self.xdotool("search", "--name", " - Kitbake"), 60)
        self.xdotool("windowmove", self.window, 0, 0, "windowfocus", self.window, "mousemove", WIDTH // 2, HEIGHT // 2)

    def xdotool(self, *words):
        assert self.process.poll() is None, self.log
        environment = {**os.environ, "DISPLAY": self.display}
        return subprocess.run(
            ["xdotool", *map(str, words)], env=environment, capture_output=True, text=True
        ).stdout.strip()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def press(self, *keys):
        self.xdotool("key", *keys)

    def click(self, x, y):
        self.xdotool("mousemove", x, y, "sleep", 0.1, "click", 1)

    def wait_for_title(self, text):
        wait_for(lambda: self.xdotool("getwindowname", self.window) == f"elven: {text} - Kitbake", 30)

    def scene(self):
        time.sleep(0.05)  # Waiting must leave the player a core.
        return np.array(ImageGrab.grab(xdisplay=self.display), int)[SCENE]

    def count(self, color):
        return (np.abs(self.scene() - color).max(axis=2) < 8).sum()

    def changed(self, before):
        return (self.scene() != before).any(axis=2).sum()

    def wait_for_change(self, before, least=100):
        wait_for(lambda: self.changed(before) > least, 30)

    def wait_for_picture(self, picture):
        wait_for(lambda: self.changed(picture) < 50, 30)

    def freeze(self):
        """The picture on frame 1 of `idle`, once it has stopped changing."""
        self.press("space", "Down")
        self.wait_for_title("idle (frame 1)")

        def steady():
            before = self.scene()
            time.sleep(0.4)
            return (self.scene() == before).all()

        wait_for(steady, 30)
        return self.scene()


@pytest.fixture
def player(elf_export, tmp_path):
    shutil.copytree(elf_export, tmp_path / "elven")
    shutil.copy(Path(elf.__file__).with_name("elven.graph.xml"), tmp_path / "graph.xml")
    xvfb = "Xvfb", "-noreset", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", f"{WIDTH}x{HEIGHT}x24"
    play = *KITBAKE, "play", "elven", "--graph", "graph.xml", "--size", f"{WIDTH}x{HEIGHT}"
    with subprocess.Popen(xvfb, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as screen:
        try:
            display = f":{int(screen.stdout.readline())}"
            options = {"cwd": tmp_path, "env": {**os.environ, "DISPLAY": display}}
            with (tmp_path / "log").open("w") as log, running(*play, stdout=log, stderr=log, **options) as process:
                yield Player(process, display, tmp_path)
        finally:
            screen.terminate()
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_keys_and_clicks_steer_the_graph_and_the_clips(player):
    player.wait_for_title("idle")
    for keys, title in (("f", "move"), ("s", "attack"), ("", "move"), ("t", "idle"), ("f space", "move (paused)")):
        if keys:
            player.press(*keys.split())
        player.wait_for_title(title)
    player.press("Up", "Right", "Right", "Right", "Left")
    player.wait_for_title("walk (frame 3)")
    player.click(WIDTH // 2, HEIGHT - 48)
    player.wait_for_title("walk (frame 13)")
    player.click(100, 12 + 28 * 1.5)
    player.wait_for_title("move (paused)")
    player.press("Escape")
    assert player.process.wait(30) == 0


def test_toggles_and_the_camera_change_the_picture_and_change_it_back(player):
    still = player.freeze()
    assert player.count(BONE) + player.count(AXIS) == 0
    for key, color in (("F2", BONE), ("F3", AXIS), ("1", None), ("F4", None)):
        player.press(key)
        player.wait_for_change(still)
        assert color is None or player.count(color) > 5
        player.press(key)
        player.wait_for_picture(still)
    player.xdotool("mousedown", 1)
    # It goes on moving, since a slow machine sees the button late.
    wait_for(lambda: player.xdotool("mousemove_relative", 0, 1) or player.changed(still) > 5000, 30)
    player.xdotool("mouseup", 1, "key", "Home")
    player.wait_for_picture(still)
    player.xdotool("click", 4)
    player.wait_for_change(still, 5000)
    player.process.send_signal(signal.SIGINT)
    assert player.process.wait(30) == 130


def test_it_follows_the_files_on_disk(player):
    still, graph = player.freeze(), player.folder / "graph.xml"
    shutil.copy(player.folder / "elven" / "elven.run.glb", player.folder / "elven" / "elven.idle.glb")
    wait_for(lambda: "Reloaded elven." in player.log, 30)
    player.wait_for_change(still, 3000)
    text = graph.read_text()
    graph.write_text(text.replace('toState="move"', 'toState="mvoe"'))
    wait_for(lambda: player.count(ALARM) > 5000, 30)
    assert "Did you mean 'move'" in player.log
    player.press("f")
    player.wait_for_title("move")
    graph.write_text(text.replace('"stop"', '"halt"'))
    wait_for(lambda: "Reloaded graph.xml." in player.log and player.count(ALARM) < 5000, 30)
    player.press("h")
    player.wait_for_title("idle")
