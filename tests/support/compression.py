"""Marks for tests of compression, which needs a library that comes with Blender 5.2."""

import bpy
import pytest

from .gltf_files import document_of

HAS_LIBRARY = bpy.app.version >= (5, 2)
needs_library = pytest.mark.skipif(not HAS_LIBRARY, reason="this Blender has no meshoptimizer")
lacks_library = pytest.mark.skipif(HAS_LIBRARY, reason="this Blender has meshoptimizer")


def compressed_files(folder):
    """Whether each .glb file in a folder requires the extension, as a set."""
    required = (document_of(path).get("extensionsRequired", ()) for path in folder.glob("*.glb"))
    return {"EXT_meshopt_compression" in names for names in required}
