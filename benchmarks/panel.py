"""Time the sidebar's redraw with 500 actions, beside Blender's own Item tab, in the real window.

It needs KITBAKE_BLENDER, Xvfb and xdotool. Times are processor time of Blender's main thread, which software
rendering would otherwise swamp with waiting.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from support.window import BLENDER, IS_AVAILABLE, build_extension, install, open_window  # noqa: E402

BUILD = """
import sys, bpy
sys.path.append({tests!r})
from support.scenes import *
reset()
rig = add_rig(bones={{f"bone{{n}}": ((0, 0, n / 30), (0, 0, (n + 1) / 30), None) for n in range(60)}})
add_tube(rig=rig)
for n in range(8):
    add_box(f"item{{n}}@rig", parent=add_object(f"slot.{{n}}", parent=rig, bone=f"bone{{n}}"))
keys = {{f'pose.bones["bone{{n}}"].rotation_quaternion': {{1: turn(0), 20: turn(n)}} for n in range(60)}}
first = add_action("clip", rig, keys)
for n in range({actions} - 1):
    first.copy().use_fake_user = True
rig.select_set(True)
save({blend!r})
"""
TIMING = """
import statistics, time
from bl_ext.user_default.kitbake.ui import widgets
spent = [0.0]

def timed(draw):
    def wrapper(self, context):
        started = time.thread_time()
        draw(self, context)
        spent[0] += time.thread_time() - started
    return wrapper

for kind in (*widgets.Panel.__subclasses__(), *widgets.AssetPanel.__subclasses__()):
    if "draw" in vars(kind):
        kind.draw = timed(kind.draw)

def median_ms(work, times):
    results = []
    for _ in range(times):
        spent[0], started = 0.0, time.thread_time()
        work()
        results.append((time.thread_time() - started, spent[0]))
    return [1000 * statistics.median(column) for column in zip(*results)]

def redraw():
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0], area=area, region=sidebar):
        bpy.ops.wm.redraw_timer(type="DRAW_SWAP", iterations=1)
"""


def main() -> None:
    """Build the scene in the Blender executable, open it with the extension installed, and print the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=500)
    actions = parser.parse_args().actions
    if not IS_AVAILABLE:
        sys.exit("Set KITBAKE_BLENDER to a Blender executable, and install Xvfb and xdotool.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        environment = install(build_extension(folder), folder / "home")
        blend = folder / "many.blend"
        script = BUILD.format(tests=str(TESTS), actions=actions, blend=str(blend))
        command = [BLENDER, "-b", "--python-exit-code", "1", "--python-expr", script]
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        with open_window(blend, folder / "window", environment, (1280, 1400)) as window:
            window.show_panel()
            clips = window.python(TIMING + "len(state.active_asset().clips)")
            timing = "sidebar.active_panel_category = {!r}; median_ms(redraw, 50)"
            peer, _ = window.python(timing.format("Item"))
            whole, own = window.python(timing.format("Kitbake"))
            check, scan = window.python("[median_ms(work, 5)[0] for work in (state.is_out_of_date, state.refresh)]")
    print(f"{clips} clips of 240 curves, 8 items, 8 slots")
    print(f"Kitbake's draw functions           {own:7.2f} ms")
    print(f"With Blender's drawing and display {whole:7.2f} ms, {whole / peer:.1f} times the Item tab's {peer:.2f} ms")
    print(f"Check for changes, outside drawing {check:7.2f} ms")
    print(f"Scan after a change                {scan:7.2f} ms")


if __name__ == "__main__":
    main()
