"""`kitbake play`: the runtime's poses, drawn by Panda3D. See docs/player.md."""
