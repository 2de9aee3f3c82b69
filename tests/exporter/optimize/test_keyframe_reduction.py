import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.core import quaternion
from kitbake.core.clip import Clip
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton
from kitbake.exporter.optimize.keyframe_reduction import reduce_poses, reduce_values

X = np.array([1.0, 0, 0])
MM = 1e-3


def chain(nodes, frames):
    rest = Pose.identity(nodes)
    rest.translation[1:, 1] = 0.3
    skeleton = Skeleton(tuple(f"n{n}" for n in range(nodes)), np.arange(nodes) - 1, rest)
    return skeleton, Clip("", ()).poses(skeleton, np.zeros(frames))


def timeline(frames, jumps=()):
    """Times at 30 frames a second. The sample before each of `jumps` moves up to it."""
    before_jump = np.isin(np.arange(frames) + 1, jumps)
    return ((np.arange(frames) + 0.99 * before_jump) / 30).astype(np.float32), before_jump


def reduced(skeleton, poses, *, reach=0.3, tolerance=MM, jumps=()):
    """The tracks by node and path, after checking the bound as glTF specifies them and as three.js plays them."""
    times, before_jump = timeline(len(poses.scale), jumps)
    reach = np.broadcast_to(reach, len(skeleton.names))
    truth = skeleton.model_matrices(poses)
    tracks = reduce_poses(skeleton, times, poses, truth, reach, tolerance, before_jump)
    assert len(tracks) == 3 * len(skeleton.names)
    clip = Clip("", tracks)
    assert clip.duration == times[-1]
    exact = clip.poses(skeleton, times)
    unnormalized = exact.copy()
    for track in tracks:
        assert track.times[0] == 0 and (np.diff(track.times) > 0).all() and np.isfinite(track.values).all()
        if track.quantized:
            shorts = track.values * 32767.0
            np.testing.assert_allclose(shorts, np.rint(shorts), atol=0.01)
            length = np.interp(times, track.times, np.linalg.norm(np.rint(shorts) / 32767, axis=1))
            unnormalized.rotation[:, skeleton.index[track.target]] *= length[:, None]
    directions = np.random.default_rng(0).normal(size=(3, 40))
    points = reach[:, None, None] * directions / np.linalg.norm(directions, axis=0)
    for played in (exact, unnormalized):
        difference = skeleton.model_matrices(played) - truth
        assert np.linalg.norm(difference[..., :3, :3] @ points + difference[..., :3, 3:], axis=-2).max() <= tolerance
    return {(int(track.target[1:]), track.path): track for track in tracks}


def motion(rng, frames, nodes, jumps):
    """(frames, nodes, 3): each node still, trembling, smooth, noisy, in straight pieces or in steps."""
    t = np.arange(frames)[:, None, None]
    smooth = np.sin(t * rng.uniform(0, 0.15, (nodes, 3)) + rng.uniform(0, 6, (nodes, 3)))
    noise = rng.normal(size=smooth.shape)
    steps = noise[np.searchsorted(sorted(jumps), np.arange(frames), side="right") % frames]
    ramps = np.clip((t - rng.integers(0, frames, (nodes, 1))) / 7, 0, 1) * noise[0]
    kinds = [0 * noise, 1e-5 * noise, smooth, 0.01 * smooth, noise, ramps, steps, steps + smooth]
    return np.choose(rng.integers(0, len(kinds), (nodes, 1)), kinds)


@given(
    st.integers(0, 10**6),
    st.integers(1, 14),
    st.sampled_from([1, 2, 3, 17, 90]),
    st.sets(st.integers(1, 40).map(lambda n: 2 * n), max_size=3),
    st.sampled_from([0.05 * MM, MM, 20 * MM]),
    st.sampled_from([0.01, 1, 5]),
)
def test_the_bound_holds_on_any_tree(seed, nodes, frames, jumps, tolerance, size):
    rng = np.random.default_rng(seed)
    jumps = [jump for jump in jumps if jump < frames]
    parents = np.array([-1, *(rng.integers(max(n - 2, 0), n) for n in range(1, nodes))])
    moves, turns, scales = (motion(rng, frames, nodes, jumps) for _ in range(3))
    rotation = quaternion.normalize(rng.normal(size=(nodes, 4)) + np.pad(turns, ((0, 0), (0, 0), (0, 1))))
    scale = 1 + 0.2 * scales * (rng.random((nodes, 1)) < 0.3)
    scale[:, 0] *= size
    poses = Pose(rng.normal(size=(nodes, 3)) * 0.2 + 0.1 * moves, quaternion.continuous(rotation), scale)
    skeleton = Skeleton(tuple(f"n{n}" for n in range(nodes)), parents, poses[0])
    reduced(skeleton, poses, reach=rng.choice([0, 0.05, 1], nodes), tolerance=tolerance, jumps=jumps)


def test_errors_that_all_point_one_way_stay_in_bounds_along_a_long_chain():
    skeleton, poses = chain(60, 100)
    poses.rotation[:] = quaternion.from_axis_angle(X, 1e-3 * np.linspace(-1, 1, 100) ** 2)[:, None]
    assert len(reduced(skeleton, poses)[59, "rotation"].times) < 30


def test_still_tracks_are_one_key_with_the_rest_value():
    skeleton, poses = chain(3, 30)
    poses.translation[:] += np.random.default_rng(0).normal(size=poses.translation.shape) * 1e-7
    poses.rotation[:, 1] *= -1
    poses.scale[:, 2] = 2
    tracks = reduced(skeleton, poses)
    assert [len(track.times) for track in tracks.values()] == [2] + [1] * 8
    assert tracks[1, "translation"].values.tolist() == [[0, np.float32(0.3), 0]]
    assert tracks[1, "rotation"].values.tolist() == [[0, 0, 0, 1]]
    assert tracks[2, "scale"].values.tolist() == [[2, 2, 2]]


def test_what_changes_only_across_jumps_is_stepped():
    skeleton, poses = chain(2, 30)
    poses.scale[10:, 1], poses.translation[20:, 0] = 0, 1
    tracks = reduced(skeleton, poses, jumps=(10, 20))
    hidden = tracks[1, "scale"]
    assert hidden.interpolation == tracks[0, "translation"].interpolation == "STEP"
    assert hidden.values.tolist() == [[1, 1, 1], [0, 0, 0]]
    assert hidden.times[1] == np.float32(10 / 30)


def test_a_jump_in_a_moving_track_stays_sharp():
    skeleton, poses = chain(1, 60)
    poses.translation[:, 0, 0] = timeline(60, [23])[0] + (np.arange(60) >= 23)
    track = reduced(skeleton, poses, jumps=[23])[0, "translation"]
    np.testing.assert_allclose(track.sample(np.array([22.5, 23.5]) / 30)[:, 0], [22.5 / 30, 1 + 23.5 / 30], atol=MM)
    assert len(track.times) < 8


@pytest.mark.parametrize("reach", [0, 1e-5, 1])
def test_full_turns_survive_on_anything(reach):
    skeleton, poses = chain(1, 65)
    poses.rotation[:, 0] = quaternion.from_axis_angle(X, np.linspace(0, 4 * np.pi, 65))
    keys = quaternion.normalize(reduced(skeleton, poses, reach=reach)[0, "rotation"].values)
    assert 2 * np.arccos(np.abs(quaternion.dot(keys[1:], keys[:-1]))).sum() == pytest.approx(4 * np.pi, abs=0.01)


def test_a_scale_of_zero_stays_exact():
    skeleton, poses = chain(2, 80)
    poses.scale[:, 0] = (np.maximum(np.abs(np.arange(80) - 37) - 5, 0)[:, None] / 40) ** 4
    played = reduced(skeleton, poses)[0, "scale"].sample(timeline(80)[0])
    assert not played[32:43].any()


def test_a_long_item_makes_its_chain_finer():
    skeleton, poses = chain(3, 120)
    poses.rotation[:, 1] = quaternion.from_axis_angle(X, 0.2 * np.sin(np.arange(120) / 20))
    bare, armed = (reduced(skeleton, poses, reach=[0, 0, reach])[1, "rotation"] for reach in (0.05, 40))
    assert bare.quantized and not armed.quantized
    assert len(bare.times) < 40 < len(armed.times)


def test_a_burst_in_a_long_clip_costs_only_its_own_keys():
    skeleton, poses = chain(2, 10_000)
    poses.translation[5003:5023, 1] += np.random.default_rng(0).normal(size=(20, 3))
    assert len(reduced(skeleton, poses)[1, "translation"].times) < 50


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([1, 2, 50]), st.booleans())
def test_values_stay_within_the_sum_of_their_errors(seed, columns, frames, jumping):
    rng = np.random.default_rng(seed)
    jumps = [20] if jumping else []
    times, before_jump = timeline(frames, jumps)
    values, scales = motion(rng, frames, columns, jumps)[..., 0], rng.choice([0, 0.01, 0.5], columns)
    track = reduce_values("face", "weights", times, values, scales, MM, before_jump)
    assert (np.abs(track.sample(times) - values) @ scales).max() <= MM


def test_a_ramp_of_weights_is_its_corners():
    times, before_jump = timeline(200)
    values = np.column_stack([np.interp(np.arange(200), [37, 101], [0, 1]), np.full(200, 0.5)])
    track = reduce_values("face", "weights", times, values, np.ones(2), MM, before_jump)
    assert np.rint(track.times * 30).tolist() == [0, 37, 101, 199]
