"""The fast path's parts: its refusals, its cache, and its culling on scenes made to trip it."""

import concurrent.futures
import contextlib
import importlib.metadata
import shutil

import numpy as np
import pytest
from PIL import Image

from galahad.errors import InputError
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import CAMERAS
from galahad.tasks.catalog import find_task
from galahad.tasks.installation import import_libero_envs

pytestmark = pytest.mark.simulator

SCENE = """
<mujoco>
  <compiler inertiagrouprange="0 0"/>
  <visual><map znear="0.01"/></visual>
  <asset>
    <texture type="2d" name="noise" file="{folder}/noise.png"/>
    <material name="noise" texture="noise"/>
    <material name="mirror" reflectance="0.6"/>
    <mesh name="shards" file="{folder}/shards.obj" inertia="shell"/>
    <mesh name="dust" file="{folder}/dust.obj" inertia="shell"/>
    {crumbs}
  </asset>
  <worldbody>
    <light pos="0 0 3" castshadow="{shadows}"/>
    <camera name="agentview" pos="0 -0.7 0.7" euler="45 0 0"/>
    <geom type="box" size="0.2 0.2 0.02" pos="0 0 -0.1" material="mirror" group="1"/>
    <body><freejoint/><geom size="0.01"/><camera name="robot0_eye_in_hand" fovy="75"/></body>
    {bodies}
  </worldbody>
</mujoco>
"""
BODY = """<body><freejoint/><geom size="0.01"/>
<geom type="mesh" group="1" contype="0" conaffinity="0" {}/></body>"""
LOOKS = (
    'mesh="shards" material="noise"',
    'mesh="dust" material="noise"',
    'mesh="dust" rgba="1 0 0 1"',
    'mesh="shards" rgba="0 1 0 0.4"',
)

CRUMBS = 40
"""One sliver can keep its mesh whole, so most of the culling is tried on these small meshes."""


def write_soup(path, faces, size, seed):
    """Loose triangles, a third of them slivers, that cut through one another."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-0.15, 0.15, (faces, 1, 3)) + rng.normal(0, size, (faces, 3, 3))
    corners[::3, 2] = corners[::3, :2].mean(axis=1) + rng.normal(
        0, size / 300, corners[::3, 2].shape
    )
    lines = [f"v {x} {y} {z}\nvt {x * 9} {y * 9}" for x, y, z in corners.reshape(-1, 3)]
    lines += ["f " + " ".join(f"{3 * f + k}/{3 * f + k}" for k in (1, 2, 3)) for f in range(faces)]
    path.write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def cache():
    """Imported only now, so that `--quick` can collect this file."""
    import_libero_envs()  # It chooses the GL back end, which MuJoCo reads on import.
    return importlib.import_module("galahad.sim.fast.cache")


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setenv("GALAHAD_CACHE_DIR", str(tmp_path / "cache"))
    write_soup(tmp_path / "shards.obj", 400, 0.03, seed=0)
    write_soup(tmp_path / "dust.obj", 4000, 0.004, seed=1)
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    looks, crumbs = list(LOOKS), ""
    for n in range(CRUMBS):
        write_soup(tmp_path / f"crumb{n}.obj", 60, (0.004, 0.02)[n % 2], seed=10 + n)
        crumbs += f'<mesh name="crumb{n}" file="{tmp_path}/crumb{n}.obj" inertia="shell"/>'
        looks.append(f'mesh="crumb{n}" material="noise"')
    parts = {"folder": tmp_path, "crumbs": crumbs, "bodies": "".join(map(BODY.format, looks))}
    return lambda shadows="false": SCENE.format(shadows=shadows, **parts)


@pytest.fixture
def compilings(cache, monkeypatch):
    calls, compile_scene = [], cache._compile
    monkeypatch.setattr(cache, "_compile", lambda xml: calls.append(xml) or compile_scene(xml))
    return calls


@pytest.mark.parametrize(("shadows", "poses"), [("false", 20), ("true", 1)])
def test_culling_changes_no_pixel(scene, shadows, poses):
    import mujoco

    from galahad.sim.cameras import Renderer, RenderState
    from galahad.sim.fast.renderer import FastRenderer

    model = mujoco.MjModel.from_xml_string(scene(shadows))
    data, rng, shares_drawn = mujoco.MjData(model), np.random.default_rng(0), []
    with (
        contextlib.closing(Renderer(model, scene(shadows))) as plain,
        contextlib.closing(FastRenderer(scene(shadows))) as fast,
    ):
        for _ in range(poses):
            data.qpos[:] = rng.uniform(-0.12, 0.12, model.nq)  # The wrist camera is amid the faces.
            mujoco.mj_fwdPosition(model, data)
            moment = RenderState.capture(model, data)
            for camera in CAMERAS:
                for kind in ("rgb", "depth", "geom_ids"):
                    ours, theirs = (
                        getattr(each, kind)(moment, camera, 96) for each in (fast, plain)
                    )
                    assert np.array_equal(ours, theirs), (camera, kind)
                    shares_drawn += [faces.mean() for faces in fast._uploaded.values()]
            assert len(np.unique(plain.rgb(moment, "agentview", 96))) > 50
    if fast._samples is not None:
        assert np.mean(np.array(shares_drawn) < 1) > 0.3, "Whole meshes would test no culling."


@pytest.mark.parametrize("reflectance", ["0", "0.6"])
def test_drawing_only_what_has_changed_changes_no_pixel(scene, reflectance):
    import mujoco

    from galahad.sim.cameras import Renderer, RenderState
    from galahad.sim.fast.renderer import FastRenderer

    xml = scene().replace('reflectance="0.6"', f'reflectance="{reflectance}"')
    xml = xml.replace("</worldbody>", '<site pos="0.3 0 0.1" size="0.05"/></worldbody>')
    model = mujoco.MjModel.from_xml_string(xml)
    data, rng, widths = mujoco.MjData(model), np.random.default_rng(0), []
    poses = data.qpos.reshape(-1, 7)
    poses[:, :3] = rng.uniform(-0.4, 0.4, (len(poses), 3))
    with (
        contextlib.closing(Renderer(model, xml)) as plain,
        contextlib.closing(FastRenderer(xml)) as fast,
    ):
        cull = fast._cull
        fast._cull = lambda views, *rest: widths.append(views[0].window[1]) or cull(views, *rest)
        for change in range(40):
            if change % 8 == 5:
                model.site_rgba[0] = [*rng.random(3), change % 16 == 5]
            elif change % 8 == 6:
                model.light_pos[0] += rng.normal(0, 1, 3)
            elif change % 8 == 7:
                model.cam_pos[0] += rng.normal(0, 0.01, 3)
            elif change % 8:
                poses[rng.integers(len(poses))] = rng.uniform(-0.4, 0.4, 7)
            mujoco.mj_fwdPosition(model, data)
            moment = RenderState.capture(model, data)
            for camera in CAMERAS:
                ours = fast.rgb(moment, camera, 96)
                assert np.array_equal(ours, plain.rgb(moment, camera, 96)), (change, camera)
                ours[:] = 0  # As a policy may.
    if fast._samples is not None:
        assert len(widths) < 80 and sum(width < 96 for width in widths) > 5


def test_renderers_share_their_scenery_and_textures_whichever_goes_first(
    scene, tmp_path, monkeypatch
):
    import mujoco

    from galahad.sim.cameras import Renderer, RenderState
    from galahad.sim.fast import textures
    from galahad.sim.fast.renderer import FastRenderer

    decoded, decode = [], textures.upload
    monkeypatch.setattr(textures, "upload", lambda *a: decoded.append(a) or decode(*a))

    def check(fast, xml):
        model = mujoco.MjModel.from_xml_string(xml)
        data = mujoco.MjData(model)
        mujoco.mj_fwdPosition(model, data)
        view = (RenderState.capture(model, data), "agentview", 48)
        with contextlib.closing(Renderer(model, xml)) as plain:
            assert np.array_equal(fast.rgb(*view), plain.rgb(*view))

    xml, other_task = scene(), scene().replace('pos="0 0 3"', 'pos="0 1 3"')
    closed, dropped, kept = FastRenderer(xml), FastRenderer(xml), FastRenderer(other_task)
    assert closed._scenery is dropped._scenery
    check(closed, xml)
    closed.close()
    check(dropped, xml)
    del closed, dropped
    check(kept, other_task)
    assert len(decoded) == 1

    # Another picture under the same name is another texture, and an unused one leaves GL.
    (old,) = kept._textures._keys.values()
    kept.close()
    del kept
    Image.new("RGB", (4, 4), "blue").save(tmp_path / "noise.png")
    with contextlib.closing(FastRenderer(xml)) as fast:
        check(fast, xml)
    assert len(decoded) == 2
    assert old not in textures._gl_names


def test_workers_that_start_together_compile_once(cache, scene, compilings):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        loaded = list(pool.map(cache.load_scenery, [scene()] * 3))
    assert [each.meshes[1].n_faces for each in loaded] == [4000] * 3
    assert len(compilings) == 1


def test_a_changed_mesh_file_is_not_served_from_the_cache(cache, scene, tmp_path):
    assert cache.load_scenery(scene()).meshes[0].n_faces == 400
    write_soup(tmp_path / "shards.obj", 50, 0.03, seed=2)
    assert cache.load_scenery(scene()).meshes[0].n_faces == 50


def test_a_damaged_or_deleted_cache_is_made_again(cache, scene, compilings):
    expected = cache.load_scenery(scene()).meshes[1].values["vert"]
    (path,) = cache.cache_folder().glob("*.npz")
    whole = path.read_bytes()
    damages = [
        lambda: path.write_bytes(whole[:1000]),
        lambda: path.write_bytes(whole[:3000] + bytes(8) + whole[3008:]),
        lambda: shutil.rmtree(cache.cache_folder()),
    ]
    for damage in damages:
        damage()
        assert np.array_equal(cache.load_scenery(scene()).meshes[1].values["vert"], expected)
    assert len(compilings) == 1 + len(damages)


def test_damage_to_an_entrys_list_of_arrays_is_seen(cache, scene):
    cache.load_scenery(scene())
    (path,) = cache.cache_folder().glob("*.npz")
    whole = path.read_bytes()
    assert cache._read(path) is not None
    name = whole.rindex(b"1/texcoord.npy")
    for place in range(name - 46, name + 10):  # Its record in the zip's directory.
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert cache._read(path) is None, place
    path.write_bytes(bytes(4))  # The checksum of nothing.
    assert cache._read(path) is None


def test_a_cache_that_cannot_be_written_is_reported_and_done_without(
    cache, scene, tmp_path, capsys
):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert cache.load_scenery(scene()).meshes[0].n_faces == 400
    assert "GALAHAD_CACHE_DIR" in capsys.readouterr().out


def test_the_cache_keeps_only_its_newest_scenes(cache, scene, monkeypatch):
    monkeypatch.setattr(cache, "MAX_SCENES", 1)
    for shadows in ("false", "true"):
        cache.load_scenery(scene(shadows))
    assert [path.stem for path in cache.cache_folder().glob("*.npz")] == [
        cache.cache_key(scene("true"))
    ]


def test_another_robosuite_is_refused_with_the_key_that_helps(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda package: "1.5.1")
    with pytest.raises(InputError, match=r"robosuite 1\.4\.0, and 1\.5\.1 .* sim=stock"):
        FastSimulator().open(find_task("libero_object", "milk"))


def test_another_controller_is_refused_with_the_key_that_helps(monkeypatch):
    import robosuite

    config = robosuite.load_controller_config(default_controller="OSC_POSE")
    changed = config | {"uncouple_pos_ori": False}
    monkeypatch.setattr(robosuite, "load_controller_config", lambda **_: changed)
    with pytest.raises(InputError, match=r"OSC_POSE controller.* sim=stock"):
        FastSimulator().open(find_task("libero_object", "milk"))


def test_the_episodes_of_a_scene_settle_once(monkeypatch):
    with contextlib.closing(FastSimulator().open(find_task("libero_object", "milk"))) as world:
        steps, step = [], world.step
        monkeypatch.setattr(world, "step", lambda action: steps.append(None) or step(action))
        counts, states = [], []
        for env_seed, grip in [(0, -1), (0, -1), (1, -1), (0, 1)]:
            steps.clear()
            world.start(0, env_seed, 6, [0, 0, 0, 0, 0, 0, grip])
            counts.append(len(steps))
            states.append(world.state())
    assert counts == [6, 1, 6, 6]
    assert np.array_equal(states[0], states[1])
