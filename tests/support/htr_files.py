"""HTR text for tests, and where the format's rules put each segment. Shares no code with the reader."""

import numpy as np

HEADER = {
    "FileType": "htr",
    "DataType": "HTRS",
    "FileVersion": 1,
    "NumSegments": None,
    "NumFrames": None,
    "DataFrameRate": 10,
    "EulerRotationOrder": "ZYX",
    "CalibrationUnits": "m",
    "RotationUnits": "Degrees",
    "GlobalAxisofGravity": "Y",
    "BoneLengthAxis": "Y",
    "ScaleFactor": 1,
}
STILL = (0, 0, 0, 0, 0, 0)
# Name: parent, base (Tx Ty Tz Rx Ry Rz length), frames (Tx Ty Tz Rx Ry Rz).
LEG = {
    "hips": ("GLOBAL", (0, 1, 0, 0, 20, 0, 0.2), [STILL, (0.1, 0, 0.3, 5, 15, 0), (0.2, -0.1, 0.6, 10, 30, -5)]),
    "thigh": ("hips", (0.1, 0, 0, 170, 10, 5, 0.5), [STILL, (0, 0, 0, 30, 10, 20), (0, 0, 0, 60, -20, 40)]),
    "shin": ("thigh", (0, 0.5, 0, 15, 0, 0, 0.4), [(0, 0, 0, 5, 0, 0), (0, 0.02, 0, 45, 0, 0), (0, 0, 0, 90, 0, 9)]),
    "foot": ("shin", (0, 0.4, 0, -80, 0, 0, 0.2), [STILL, STILL, (0, 0, 0, 0, 25, 0)]),
}


def htr_text(segments=LEG, first=1, **header):
    """With LEG, the hierarchy's title is on line 14, the base position's on 19, and that of `hips` on 24."""

    def row(*values):
        return "\t".join(map(str, values))

    counts = {"NumSegments": len(segments), "NumFrames": len(next(iter(segments.values()))[2])}
    lines = ["[Header]", *(f"{key} {value}" for key, value in (HEADER | counts | header).items() if value is not None)]
    lines += ["[SegmentNames&Hierarchy]", *(row(name, parent) for name, (parent, _, _) in segments.items())]
    lines += ["[BasePosition]", *(row(name, *base) for name, (_, base, _) in segments.items())]
    for name, (_, _, frames) in segments.items():
        lines += [f"[{name}]", *(row(first + number, *(*frame, 1)[:7]) for number, frame in enumerate(frames))]
    return "\n".join([*lines, "[EndOfFile]", ""])


def write_htr(path, segments=LEG, **options):
    path.write_text(htr_text(segments, **options), encoding="utf-8")
    return path


def rotation(degrees, order="ZYX"):
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turns = {
        "X": [[1, 0, 0], [0, cx, -sx], [0, sx, cx]],
        "Y": [[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]],
        "Z": [[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]],
    }
    return np.linalg.multi_dot([np.array(turns[axis]) for axis in order])


def placed(segments, frame, order="ZYX", metres=1.0):
    """Each segment's 4x4 matrix on a frame, counted from 0. None is the base pose."""
    matrices = {"GLOBAL": np.eye(4)}
    for name, (parent, base, frames) in segments.items():
        change, local = STILL if frame is None else frames[frame], np.eye(4)
        local[:3, 3] = np.add(base[:3], change[:3]) * metres
        local[:3, :3] = rotation(base[3:6], order) @ rotation(change[3:6], order)
        matrices[name] = matrices[parent] @ local
    return {name: matrices[name] for name in segments}


def segments_in(path):
    """Of a tidy file, in the form of LEG."""
    rows = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = rows[line[1:-1]] = []
        elif line and not line.startswith("#"):
            section.append(line.split())
    base = {name: list(map(float, values)) for name, *values in rows["BasePosition"]}
    return {
        name: (parent, base[name], np.array(rows[name], float)[:, 1:7])
        for name, parent in rows["SegmentNames&Hierarchy"]
    }
