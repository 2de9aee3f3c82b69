"""This is `kitbake play`, which draws the runtime's poses with Panda3D. See docs/player.md."""
