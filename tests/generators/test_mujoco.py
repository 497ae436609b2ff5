import colorsys
import ctypes.util
import importlib.util
import os
import shutil
import subprocess
from unittest import mock

import cv2
import numpy as np
import pytest

import compbench
from compbench.generators.seeding import seeded_rng
from compbench.generators.sources.mujoco.gl import backend_module, choose_backend
from compbench.generators.sources.mujoco.layout import SHAPES, draw_layout
from compbench.parallel.workers import local_workers
from helpers import COMMAND, build, cli, error_of, recipe_like, scenes_of


@pytest.fixture(scope="module")
def rooms(built):
    return built("mujoco", size=224)


def median_hue(image, region):
    return 360 * colorsys.rgb_to_hsv(*np.median(image[region], axis=0))[0]


def degrees_apart(first, second):
    return abs((first - second + 180) % 360 - 180)


def test_each_region_shows_its_own_surface(rooms):
    for scene in scenes_of(rooms).values():
        pair = scene["pair"]
        assert pair.regions.min() == 1
        for label, surface in enumerate(rooms.grid.supports, 1):
            expected = 360 * colorsys.rgb_to_hsv(*scene["layout"]["colours"][surface])[0]
            assert degrees_apart(median_hue(pair.source, pair.regions == label), expected) < 4


def test_material_edits_change_the_colour_as_recorded_and_keep_the_shading(rooms):
    pairs = rooms.pairs("train")
    for position, pair in enumerate(pairs):
        metadata, region = pairs.metadata(position), pair.regions == pair.support + 1
        assert metadata["edit"] == ("pixel" if metadata["operation"] == "pattern" else "material")
        if metadata["edit"] == "material":
            turn = metadata["parameters"].get("degrees", 180)
            assert degrees_apart(median_hue(pair.edited, region), median_hue(pair.source, region) + turn) < 5
            # Inverting the pixels would turn shadows into highlights.
            brightness = [image[region].sum(axis=1) for image in (pair.source, pair.edited)]
            assert metadata["support"] != "floor" or np.corrcoef(brightness)[0, 1] > 0.5


def test_objects_are_wholly_in_view_cast_shadows_and_are_anti_aliased(rooms):
    shadowed = 0
    for scene in scenes_of(rooms).values():
        pair = scene["pair"]
        body = pair.regions == 3
        assert body.sum() == body[1:-1, 1:-1].sum()
        floor = pair.source[cv2.erode((pair.regions == 1).view(np.uint8), np.ones((5, 5))) > 0].sum(axis=1)
        shadowed += floor.min() < 0.8 * np.median(floor)
        # The pair is floor-hue: only blended pixels let it reach past the floor's own mask.
        assert (pair.source != pair.edited)[pair.regions != 1].any()
    assert shadowed >= 17


def test_layouts_are_varied():
    layouts = [draw_layout(seeded_rng(0, number)) for number in range(200)]
    assert {layout.body.shape for layout in layouts} == set(SHAPES)
    assert np.ptp([layout.camera.azimuth_deg for layout in layouts]) > 60
    assert np.ptp([layout.body.x for layout in layouts]) > 1


def test_the_fingerprint_is_the_same_on_every_machine(rooms):
    assert rooms.fingerprint == "08c7bc4861faa4d746d7227b92c6fa78db3a2717178382fb23d609a367c4ae15"


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="OSMesa is not installed")
def test_it_falls_back_to_osmesa_and_gives_the_same_task(rooms, tmp_path):
    no_egl = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/no/such/file.json", "MUJOCO_GL": ""}
    assert cli("generate", "--scenes", 20, "--out", tmp_path, env=no_egl).returncode == 0
    other = compbench.open_dataset(tmp_path / "mujoco")
    assert other.manifest.versions["gl"].startswith("osmesa")
    assert (other.fingerprint, other.test_labels.ids) == (rooms.fingerprint, rooms.test_labels.ids)


def test_without_a_back_end_one_message_says_what_to_install(tmp_path):
    no_egl = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/no/such/file.json", "MUJOCO_GL": "egl"}
    process = cli("generate", "--scenes", 20, "--out", tmp_path, env=no_egl)
    assert "apt-get install libegl1" in error_of(process)
    assert process.stderr.count("apt-get") == 1
    assert not (tmp_path / "mujoco").exists()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb is not installed")
def test_glx_renders_through_glfw(tmp_path):
    command = ["xvfb-run", "-a", *COMMAND, "generate", "--scenes", "3", "--workers", "1", "--out", tmp_path]
    subprocess.run(command, env=os.environ | {"MUJOCO_GL": "glx"}, capture_output=True, check=True)
    assert compbench.open_dataset(tmp_path / "mujoco").manifest.versions["gl"].startswith("glx")


@pytest.mark.parametrize(
    ("backend", "platform", "module"),
    [("glx", "linux", "glfw"), ("wgl", "win32", "glfw"), ("on", "darwin", "cgl"), ("osmesa", "linux", "osmesa")],
)
def test_each_back_end_has_a_module(backend, platform, module):
    assert backend_module(backend, platform) == f"mujoco.{module}"
    assert importlib.util.find_spec(f"mujoco.{module}")


def samples_per_pixel():
    """Runs in a worker: the samples of the buffers that a frame and its regions are drawn to."""
    choose_backend()
    import mujoco

    from compbench.generators.sources.mujoco.view import View

    model = mujoco.MjModel.from_xml_string('<mujoco><worldbody><geom size="1"/></worldbody></mujoco>')
    view = View(model, 32)
    view.show(mujoco.MjData(model), mujoco.MjvCamera())
    with mock.patch.object(mujoco, "mjr_render", wraps=mujoco.mjr_render) as render:
        view.frame()
        view.regions({0: 1})
    return [call.args[2].offSamples for call in render.call_args_list]


def test_regions_are_rendered_without_multisampling():
    with local_workers(1) as pool:
        assert pool.result(pool.submit(samples_per_pixel)) == [4, 0]


def test_blur_gets_textured_rooms_and_supports_may_come_in_any_order(tmp_path):
    recipe = tmp_path / "blurred.toml"
    recipe.write_text('supports = ["object", "floor"]\noperations = ["blur", "hue"]\n[source]\nkind = "mujoco"')
    made = build(recipe, tmp_path, scenes=8, size=224)
    assert made.manifest.left_out == {}
    for scene in scenes_of(made).values():
        regions = scene["pair"].regions
        assert (regions[0] == 0).all()
        assert (regions[-1] == 2).all()
        assert (regions == 1).any()


def test_images_can_be_larger_than_mujocos_default_buffer(tmp_path):
    assert build("mujoco", tmp_path, scenes=3, size=700).pairs("test")[0].source.shape == (700, 700, 3)


def pairs_by_scene_and_cell(dataset):
    pairs = dataset.pairs("test")
    return {(pairs.metadata(n)["scene"], pairs.cells[n]): (pair, pairs.metadata(n)) for n, pair in enumerate(pairs)}


@pytest.mark.parametrize("kind", ["pixel", "material"])
def test_the_controlled_recipes_differ_from_mujoco_only_in_how_an_edit_is_made(kind, rooms, built):
    base, other = pairs_by_scene_and_cell(rooms), pairs_by_scene_and_cell(built(f"mujoco-{kind}", size=224))
    assert base.keys() == other.keys()
    for key, (pair, metadata) in base.items():
        assert other[key][1] == metadata | {"edit": kind}
        assert np.array_equal(pair.source, other[key][0].source)
        assert np.array_equal(pair.edited, other[key][0].edited) == (metadata["edit"] == kind)


def test_stripes_on_a_material_have_their_period_and_recede_with_the_floor(built):
    def gradient(image):
        return np.hypot(*np.gradient(image.mean(axis=2)))

    far_to_near, periods = [], []
    for (_, cell), (pair, metadata) in pairs_by_scene_and_cell(built("mujoco-material", size=224)).items():
        inside = cv2.erode((pair.regions == pair.support + 1).view(np.uint8), np.ones((5, 5))) > 0
        if cell == 2:
            far, near = np.array_split(gradient(pair.edited)[inside], 2)
            far_to_near.append(far.mean() / near.mean())
        if cell == 5:  # A square wave climbs its own height twice in a period.
            height = np.subtract(*np.percentile((pair.edited.astype(int) - pair.source).mean(axis=2)[inside], [90, 10]))
            periods.append(2 * height / gradient(pair.edited)[inside].mean() / metadata["parameters"]["period_px"])
    assert np.median(far_to_near) > 1.15
    assert 0.5 < np.median(periods) < 1.3


def test_strength_scales_the_same_edits(rooms, tmp_path):
    full = pairs_by_scene_and_cell(rooms)
    weak = build(
        recipe_like("mujoco", tmp_path, "strength = { hue = 0.5, pattern = 0.5 }"), tmp_path, scenes=3, size=224
    )
    assert compbench.verify(weak.folder, workers=1).passed
    assert "at a strength of 0.5" in (weak.folder / "README.md").read_text("utf-8")
    for key, (pair, metadata) in pairs_by_scene_and_cell(weak).items():
        strong, parameters = full[key][0], full[key][1]["parameters"]
        if metadata["operation"] == "hue":
            assert metadata["parameters"]["degrees"] == parameters["degrees"] / 2
        else:
            share = {"invert": 1, "pattern": 0.5}[metadata["operation"]]
            assert np.abs(pair.edited - (share * strong.edited + (1 - share) * pair.source)).max() <= 1
