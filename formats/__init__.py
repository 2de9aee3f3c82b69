"""Files to and from the plain data of `core`. Nothing here needs Blender."""
