"""The panel edits one record for an asset. One that is joined from several top-level objects has a record for each."""

from collections.abc import Iterable

from ..assets import Asset
from ..choices import AssetRecord, Pointer
from ..discovery.join_groups import add_choices

_LISTS = ("clips", "items", "slots", "kept_bones")


class JoinedChoices:
    """This moves the clips, equipment and kept bones of each asset's further parts into its top object's record.

    They go back before the records are saved, so that each part still has its own when it is an asset again.
    """

    def __init__(self, records: list[AssetRecord], assets: Iterable[Asset]) -> None:
        self.moves: list[tuple[AssetRecord, AssetRecord, AssetRecord]] = []  # From where, to where, and what.
        by_top = {record.top.target: record for record in records}
        for asset in assets:
            for home in filter(None, map(by_top.get, asset.further_tops)):
                if asset.top not in by_top:
                    records.append(by_top.setdefault(asset.top, AssetRecord(Pointer(asset.top))))
                self.moves.append((home, by_top[asset.top], add_choices(by_top[asset.top], home)))
                for name in _LISTS:
                    setattr(home, name, [])

    def move_back(self) -> None:
        """Return what is left of the moved choices to their own records, with the changes that were made to them."""
        while self.moves:
            home, main, moved = self.moves.pop()
            for name in _LISTS:
                theirs, entries = set(map(id, getattr(moved, name))), getattr(main, name)
                setattr(home, name, [entry for entry in entries if id(entry) in theirs])
                setattr(main, name, [entry for entry in entries if id(entry) not in theirs])
