"""Tells a model's animation of its rest pose from a clip that the artist gave the same name."""

from ...core.clip import Clip
from ...core.model import Model
from ..index import REST_CLIP


def rest_clip_of(file: Model) -> Clip | None:
    """Return the file's animation of the rest pose, or None if all its animations are clips.

    A clip file has none, nor has a merged file in which a clip has taken its name. Whoever wrote the file, an
    animation that lasts any time is a clip.
    """
    if file.extras.get("role") in ("clip", "item-clip") or file.extras.get("rest") is False:
        return None
    return next((clip for clip in file.clips if clip.name == REST_CLIP and not clip.duration), None)
