"""Hashes of all that an asset's files are made from."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..scene.channels import Keyed
from ..scene.fingerprint import asset_fingerprint, take_fingerprint
from ..scene.library import Asset
from ..scene.names import name_of
from .notes import lasting
from .plan import digest_of
from .settings import Settings


@dataclass(frozen=True)
class Inputs:
    """Empty where something cannot be read, which counts as changed."""

    model: str
    clips: dict[str, str]


def read_inputs(asset: Asset, keyed: Keyed, settings: Settings) -> Inputs:
    """Call it before the asset is staged."""
    fingerprint = asset_fingerprint(asset, keyed.sent_to_rest())
    if fingerprint is None:
        return Inputs("", dict.fromkeys((take.name for take in asset.takes), ""))
    # What one take keys goes to rest in the others, and the model is read on the first take's frames.
    channels = sorted((block.id_type, name_of(block), sorted(found)) for block, found in keyed.by_datablock.items())
    frames = [(take.start, take.end) for take in asset.takes[:1]] or asset.scene.frame_current
    model = digest_of(_our_code(), lasting(settings), fingerprint, channels, frames)
    return Inputs(
        model, {t.name: digest_of(model, take_fingerprint(t, keyed.curves)) for t in asset.takes if t.enabled}
    )


@cache
def _our_code() -> str:
    """Unlike the version number, this also changes between releases."""
    digest, package = hashlib.sha256(), Path(__file__).parent.parent
    for layer in ("core", "exporter", "formats", "scene"):
        for path in sorted((package / layer).glob("*.py")):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
