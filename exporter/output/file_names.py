"""File names that are safe and distinct on Windows, macOS and Linux."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.names import UniqueNames
from ...core.problem import KitbakeError
from ...formats.index import index_paths, read_sides

# Encrypted Linux home folders allow 143 bytes, the least of the file systems in use.
MAX_BYTES = 140

_FORBIDDEN = '<>:"/\\|?*#%'  # The last two would need escaping in the URL of a web loader.
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)
_NUMBER_BYTES = 8


def name_key(name: str) -> str:
    """Return a key that is equal for names that some file system takes for the same file."""
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())
    return "".join(c for c in folded if unicodedata.category(c) != "Cf").rstrip(". ")


class FileNames(UniqueNames):
    """This hands out the names of one folder. The same claims in the same order give the same names."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        super().__init__(taken, key=name_key)

    def claim(self, stem: str, suffix: str = "") -> str:
        """Take a safe name for `stem`, which is any text. `suffix`, such as ".glb", is used as it is."""
        return super().claim(_safe_stem(stem, suffix), suffix)


def _safe_stem(text: str, suffix: str) -> str:
    stem = unicodedata.normalize("NFC", text)
    stem = "".join("_" if c in _FORBIDDEN or unicodedata.category(c) in _UNPRINTABLE else c for c in stem)
    stem = "_" * (len(stem) - len(stem.lstrip(". "))) + stem.lstrip(". ")
    if not suffix:
        stem = stem.rstrip(". ").ljust(len(stem), "_")
    if device := _DEVICE.match(stem):
        stem = f"{device[0]}_{stem[device.end() :]}"
    room = MAX_BYTES - _NUMBER_BYTES - len(suffix.encode())
    if len(stem.encode()) > room:
        # The hash keeps long names apart whichever of them are present.
        tail = "_" + hashlib.sha256(stem.encode()).hexdigest()[:8]
        stem = stem.encode()[: room - len(tail)].decode(errors="ignore") + tail
    return stem if name_key(stem) else "_"


def folder_names(asset_names: Iterable[str], directory: Path) -> dict[str, str]:
    """Return each asset's folder in `directory`. It keeps the one that it has, and takes no other asset's."""
    stems = {name: _safe_stem(name, "") for name in asset_names}
    folders: dict[str, str] = {}
    taken = []
    for folder, owner in _exported(directory, stems.values()):
        taken.append(folder)
        # A folder that someone renamed, say to `elf_old`, is theirs to keep.
        if owner in stems and re.fullmatch(rf"{re.escape(stems[owner])}(_\d+)?", unicodedata.normalize("NFC", folder)):
            folders.setdefault(owner, folder)
    names = FileNames(taken)
    for name in sorted(stems.keys() - folders.keys(), key=lambda name: (stems[name] != name, name)):
        folders[name] = names.claim(name, "")
    return {name: folders[name] for name in stems}


def _exported(directory: Path, stems: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the folder's and the asset's name of each earlier export that these stems could clash with."""
    similar = defaultdict(list)
    try:
        for path in directory.iterdir():
            similar[_family(path.name)].append(path)
    except OSError:
        return  # Writing will say what is wrong with it.
    for family in {_family(stem) for stem in stems}:
        for folder in sorted(similar[family]):
            for path in index_paths(folder):
                try:
                    yield folder.name, read_sides(path)[0].name
                    break
                except KitbakeError:
                    continue


def _family(name: str) -> str:
    """Return a key that a name shares with its numbered forms."""
    return re.sub(r"(_\d+)+$", "", name_key(name))
