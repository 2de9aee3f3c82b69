"""The suffixes of nodes' names by which Godot makes colliders and the like of their meshes.

It reads one in any letter case, also before a number. The patterns are for names as it has rewritten them.
"""

import re

_SUFFIX = r"[-_$]({})(?P<number>[\d_ ]*)$"
KEEPS_MESH = re.compile(_SUFFIX.format("col|convcol|occ"), re.IGNORECASE)
TAKES_MESH = re.compile(_SUFFIX.format("colonly|convcolonly|occonly|navmesh|noimp|rigid"), re.IGNORECASE)
MOVES_NODE = re.compile(_SUFFIX.format("wheel|vehicle"), re.IGNORECASE)


def converts_mesh(node: str) -> bool:
    """Tell whether Godot may make something else of the mesh on a node of this name in a file."""
    return any(pattern.search(node.replace(".", "_")) for pattern in (KEEPS_MESH, TAKES_MESH))
