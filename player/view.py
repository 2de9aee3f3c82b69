"""This draws the 3D picture: the actor, the ground, the sun and an orbit camera.

Y is up, as in model space. The actor stays over the origin and the ground slides beneath it, so that a long walk loses
no precision.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from panda3d import core as p3d

from ..core.arrays import Floats
from ..runtime import Actor
from .course import Course
from .meshes import Meshes, Triangles, set_plain_material
from .preview import Preview
from .walker import Walker

BACKDROP = (0.8, 0.85, 0.89)
BONE_COLOR = (1.0, 0.5, 0.0, 1.0)
_AXIS_COLORS = ((1.0, 0.0, 0.2, 1.0), (0.1, 0.8, 0.0, 1.0), (0.0, 0.3, 1.0, 1.0))
_GROUND = (0.4, 0.46, 0.43, 1.0)
_WALL = (0.98, 0.8, 0.62, 1.0)  # Times the ground's colour.
_UP = (0, 1, 0)
_SHADOW_TEXELS = 1024
_CASTS_SHADOW = 2  # A bit of the cameras' masks.
_FIELD_OF_VIEW = 30.0  # Degrees, across the picture's shorter side.
_FOLLOW_SECONDS = 0.3


class Orbit:
    """An orbit places the camera, in degrees round the actor from its front and up from the level.

    `zoom` is a factor on the camera's distance, and `shift` is in radii of the actor.
    """

    def __init__(self, angle: float) -> None:
        self._home = angle
        self.reset()

    def reset(self) -> None:
        """Go back to the first angle, with no zoom or shift."""
        self.angle = self._home
        self.elevation = 12.0
        self.zoom = 1.0
        self.shift = np.zeros(3)

    def turn(self, round_by: float, up_by: float) -> None:
        """Move round and up by so many degrees, to between 30 below the level and 89 above."""
        self.angle += round_by
        self.elevation = min(max(self.elevation + up_by, -30.0), 89.0)

    def approach(self, notches: float) -> None:
        """Zoom in by so many notches of the mouse wheel, or out for a negative number."""
        self.zoom = min(max(self.zoom * 0.88**notches, 0.05), 8.0)

    def pan(self, right: float, up: float) -> None:
        """Shift the point that is looked at to the right and up, by less when zoomed in."""
        angle = math.radians(self.angle)
        self.shift += self.zoom * np.array([right * math.cos(angle), up, -right * math.sin(angle)])

    def direction(self, round_by: float = 0.0, elevation: float | None = None) -> Floats:
        """Return the unit vector towards the camera, or to a place `round_by` degrees on and at another elevation."""
        angle = math.radians(self.angle + round_by)
        up = math.radians(self.elevation if elevation is None else elevation)
        return np.array([math.sin(angle) * math.cos(up), math.sin(up), math.cos(angle) * math.cos(up)])


class View:
    """A view keeps Panda3D's scene in step with a preview."""

    def __init__(self, base: Any, preview: Preview, angle: float, line_width: float = 2.0) -> None:
        self.orbit = Orbit(angle)
        self._base = base
        self._preview = preview
        self._line_width = line_width
        base.set_background_color(*BACKDROP, 1)
        base.render.set_antialias(p3d.AntialiasAttrib.M_multisample)
        self._lit = base.render.attach_new_node("lit")
        sources = (Path(__file__).with_name(f"surface.{stage}.glsl").read_text() for stage in ("vert", "frag"))
        self._lit.set_shader(p3d.Shader.make(p3d.Shader.SL_GLSL, *sources))
        self._lit.set_shader_input("backdrop", BACKDROP)
        set_plain_material(self._lit)
        self._sun = base.render.attach_new_node(_sun())
        self._lit.set_light(self._sun)
        self._body = self._lit.attach_new_node("actor")
        self._meshes = Meshes(self._body, preview.file.parent)
        self._lines = self._body.attach_new_node("lines")
        self._ground = self._lit.attach_new_node("ground")
        self._course: Course | None = None
        self._focus: Floats | None = None

    def show(self, dt: float) -> None:
        """Update the scene to the preview's pose. `dt` is the seconds since the last call, for the camera to follow."""
        walker, actor = self._preview.walker, self._preview.actor
        surfaces = []
        for item in (None, *actor.equipped):
            values = actor.material_values(item)
            for surface in actor.surfaces(item):
                material_name = (surface.material or {}).get("name", "")
                surfaces.append((item, surface, values.get(material_name, {})))
        self._meshes.show(surfaces)
        self._body.set_pos_quat((0, walker.position[1], 0), _about_y(walker.heading))
        self._lay_ground(walker)
        self._draw_lines(self._preview)
        body = [surface.positions for item, surface, _ in surfaces if item is None and len(surface.positions)]
        points = np.concatenate(body) if body else actor.node_matrices()[:, :3, 3]
        self._aim(walker, (points.min(axis=0) + points.max(axis=0)) / 2, dt)

    def slot_labels(self) -> list[tuple[str, float, float]]:
        """Return each shown slot's name, and where it is in the picture, from 0 to 1 across and down."""
        if not self._preview.show_slots:
            return []
        actor, camera = self._preview.actor, self._base.cam
        labels = []
        for slot in self._preview.slots:
            place = p3d.Point3(*actor.slot_matrix(slot)[:3, 3])
            seen = p3d.Point2()
            if self._base.camLens.project(camera.get_relative_point(self._body, place), seen):
                labels.append((slot, (1 + seen.x) / 2, (1 - seen.y) / 2))
        return labels

    def _lay_ground(self, walker: Walker) -> None:
        """Slide the ground under the actor. When that walks aside, the causeway stays and only its squares slide."""
        course = walker.course
        if course is not self._course:
            self._course = course
            quads = course.quads(0.8 * walker.radius + abs(walker.middle[0]))
            self._ground.get_children().detach()
            count = 4 * len(quads)
            corners = np.arange(0, count, 4)[:, None, None] + [[0, 1, 2], [0, 2, 3]]
            # A quad with no extent along X, or none along Z, is a wall.
            upright = (np.ptp(quads[:, :, ::2], axis=1) == 0).any(axis=1)
            colors = np.where(np.repeat(upright, 4)[:, None], _WALL, 1.0)
            Triangles(self._ground, corners, np.zeros((count, 2)), colors).move(quads.reshape(-1, 3), None)
            self._ground.hide(p3d.BitMask32.bit(_CASTS_SHADOW))
            # An even number of squares to a period, so that the pattern has no seam.
            square = course.period / (2 * round(course.period / walker.size / 0.8))
            self._ground.set_shader_inputs(base_color=_GROUND, square=square)
        self._ground.set_shader_input("aside", walker.x % course.period)
        self._ground.set_z(-(walker.z % course.period))

    def _aim(self, walker: Walker, middle: Floats, dt: float) -> None:
        """Aim the camera, which holds still while the actor moves about its place and follows when it leaves."""
        radius, orbit = walker.radius, self.orbit
        strayed = np.nan_to_num(middle - walker.middle)
        beyond_slack = max(0.0, 1 - 0.35 * radius / max(float(np.linalg.norm(strayed)), 1e-30))
        wanted = walker.middle + strayed * beyond_slack
        goal = np.array(self._base.render.get_relative_point(self._body, p3d.Point3(*wanted)))
        if self._focus is None or np.linalg.norm(goal - self._focus) > 1.5 * radius:
            self._focus = goal
        self._focus = goal + (self._focus - goal) * math.exp(-dt / _FOLLOW_SECONDS)
        focus = self._focus + (orbit.shift + np.array([0, 0.06, 0])) * radius
        distance = 1.3 * radius * orbit.zoom / math.tan(math.radians(_FIELD_OF_VIEW / 2))
        _look(self._base.camera, focus + distance * orbit.direction(), focus)
        width, height = (max(side, 1) for side in self._base.win.get_size())
        lens = self._base.camLens
        shorter = min(width, height)
        lens.set_film_size(width / shorter, height / shorter)
        lens.set_focal_length(0.5 / math.tan(math.radians(_FIELD_OF_VIEW / 2)))
        lens.set_near_far(0.02 * distance, distance + 40 * radius)
        # The sun goes round with the camera, so that no side is looked at in the dark.
        _look(self._sun, goal + 5 * radius * orbit.direction(40, 48), goal)
        lens = self._sun.node().get_lens()
        lens.set_film_size(5 * radius)
        lens.set_near_far(radius, 12 * radius)
        clear = distance + 1.5 * radius
        self._lit.set_shader_input("haze", (clear, clear + 11 * radius, 5 * radius / _SHADOW_TEXELS))

    def _draw_lines(self, preview: Preview) -> None:
        self._lines.remove_node()
        actor = preview.actor
        lines = p3d.LineSegs()
        lines.set_thickness(self._line_width)
        if preview.show_skeleton:
            _draw(lines, BONE_COLOR, _bones(actor))
        for slot in preview.slots if preview.show_slots else ():
            matrix = actor.slot_matrix(slot)[:3]
            for color, axis in zip(_AXIS_COLORS, matrix.T, strict=False):
                length = 0.15 * preview.walker.radius / max(float(np.linalg.norm(axis)), 1e-30)
                _draw(lines, color, [(matrix[:, 3], matrix[:, 3] + length * axis)])
        self._lines = self._body.attach_new_node(lines.create())
        self._lines.set_shader_off(1)
        self._lines.set_light_off(1)
        self._lines.set_depth_test(False)
        self._lines.set_bin("fixed", 0)
        self._lines.hide(p3d.BitMask32.bit(_CASTS_SHADOW))


def _sun() -> Any:
    sun = p3d.DirectionalLight("sun")
    sun.set_shadow_caster(True, _SHADOW_TEXELS, _SHADOW_TEXELS)
    sun.set_camera_mask(p3d.BitMask32.bit(_CASTS_SHADOW))
    both_sides = p3d.CullFaceAttrib.make(p3d.CullFaceAttrib.M_cull_none)
    sun.set_initial_state(p3d.RenderState.make(both_sides, p3d.ShaderAttrib.make_off().set_shader_off(1), 1))
    return sun


def _bones(actor: Actor) -> list[tuple[Floats, Floats]]:
    """Return a line from each joint to its parent, and a stub along each bone that has no children."""
    matrices, skeleton = actor.node_matrices(), actor.skeleton
    places, parents = matrices[:, :3, 3], skeleton.parents
    is_joint = parents >= 0
    if actor.model().skins:
        is_joint[[mesh.node for mesh in actor.model().meshes]] = False
        is_joint[[node for node in np.flatnonzero(parents == 0) if node not in parents]] = False
    is_joint[list(map(actor._slot_node, actor.slots))] = False
    children = np.flatnonzero(is_joint & is_joint[parents])
    ends = np.setdiff1d(children, parents[children])
    along = matrices[ends, :3, 1] / np.linalg.norm(matrices[ends, :3, 1], axis=1, keepdims=True).clip(1e-30)
    stubs = 0.4 * along * np.linalg.norm(places[ends] - places[parents[ends]], axis=1, keepdims=True)
    starts = np.concatenate([places[parents[children]], places[ends]])
    return list(zip(starts, np.concatenate([places[children], places[ends] + stubs]), strict=True))


def _draw(lines: Any, color: tuple[float, ...], segments: Iterable[tuple[Floats, Floats]]) -> None:
    lines.set_color(color)
    for start, end in segments:
        lines.move_to(*start.tolist())
        lines.draw_to(*end.tolist())


def _look(path: Any, eye: Floats, target: Floats) -> None:
    path.set_pos(*eye.tolist())
    path.look_at(p3d.Point3(*target.tolist()), p3d.Vec3(*_UP))


def _about_y(angle: float) -> Any:
    return p3d.Quat(math.cos(angle / 2), 0, math.sin(angle / 2), 0)
