"""Collects the resources and nodes of a .tscn file."""

from typing import Any

from .text import Properties, Raw, made, section


class SceneFile:
    """A scene file grows by resources and nodes. A node's path is from the root, whose own path is "."."""

    def __init__(self, name: str) -> None:
        self._files: dict[str, str] = {}
        self._resources: list[str] = []
        self._nodes: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {".": ({"name": name, "type": "Node3D"}, {})}

    def file(self, kind: str, name: str) -> Raw:
        """Return a reference to a file beside the scene. Its path is relative, so that the folder can lie anywhere."""
        number = str(list(self._files).index(name) + 1 if name in self._files else len(self._files) + 1)
        self._files[name] = section("ext_resource", {"type": kind, "path": f"./{name}", "id": number})
        return made("ExtResource", number)

    def resource(self, kind: str, properties: Properties) -> Raw:
        """Add a resource of the scene's own, and return a reference to it."""
        identifier = f"{kind}_{len(self._resources) + 1}"
        self._resources.append(section("sub_resource", {"type": kind, "id": identifier}, properties))
        return made("SubResource", identifier)

    def add(self, path: str, properties: Properties, **attributes: Any) -> None:
        """Add a node, with its `type` or the scene that it is an `instance` of."""
        parent, _, name = path.rpartition("/")
        self._nodes[path] = ({"name": name, "parent": parent or ".", **attributes}, dict(properties))

    def set(self, path: str, properties: Properties) -> None:
        """Set properties of a node, which may lie within an instance."""
        if path not in self._nodes:
            self.add(path, {})
        self._nodes[path][1].update(properties)

    def text(self) -> str:
        """Return the file."""
        by_depth = sorted(self._nodes, key=lambda path: -1 if path == "." else path.count("/"))
        nodes = [section("node", *self._nodes[path]) for path in by_depth]
        # The editor keeps changes within an instance only if its children are editable.
        editable = [section("editable", {"path": path}) for path in by_depth if "instance" in self._nodes[path][0]]
        head = section("gd_scene", {"format": 3})
        return "\n".join([head, "".join(self._files.values()), *self._resources, *nodes, "".join(editable)])
