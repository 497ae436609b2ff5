"""The user's own model."""

import shutil

import numpy as np
import PIL.Image
import pytest
import scipy.ndimage

import compbench
from helpers import build, contents, scenes_of

MODEL = """<mujoco>
  <compiler assetdir="assets"/>
  <include file="parts/looks.xml"/>
  <worldbody>
    <light pos="0 0 4"/>
    <geom name="Ground" type="plane" size="9 9 1" material="shared" rgba="0.5 1 0.5 1"/>
    <body name="Base" pos="0 0 0.3">
      <geom type="box" size="0.5 0.5 0.3" material="shared"/>
      <site size="0.6"/>
      <body name="arm" pos="0 0 0.3">
        <joint range="-80 80"/>
        <geom type="mesh" mesh="wedge" material="shared"/>
        <body pos="0 0 0.9"><geom name="tip" size="0.3" material="plain"/></body>
      </body>
    </body>
  </worldbody>
  <keyframe><key name="turned" qpos="1"/></keyframe>
</mujoco>"""
LOOKS = """<mujoco><asset>
  <texture name="paint" type="2d" file="paint.png"/>
  <material name="shared" texture="paint" reflectance="0.6" specular="0"/>
  <material name="plain" rgba="0.2 0.3 0.9 1" specular="0"/>
  <mesh name="wedge" file="wedge.obj"/>
</asset></mujoco>"""
WEDGE = "v -.5 -.4 0\nv .5 -.4 0\nv 0 .5 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
RECIPE = """supports = ["ground", "base", "arm"]
operations = ["hue", "invert"]
material_operations = ["hue", "invert"]
scenes = 5
input = "model/scene.xml"
[source]
kind = "mjcf"
[source.regions]
ground = { geoms = ["Ground"] }
base = { bodies = ["base"] }
arm = { bodies = ["arm"] }
"""


@pytest.fixture
def home(tmp_path):
    files = {"scene.xml": MODEL, "parts/looks.xml": LOOKS, "assets/wedge.obj": WEDGE}
    for name, text in files.items():
        (path := tmp_path / "home/model" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    PIL.Image.new("RGB", (8, 8), (230, 120, 40)).save(tmp_path / "home/model/assets/paint.png")
    return tmp_path / "home"


def made_from(home, recipe=RECIPE, **options):
    (home / "mine.toml").write_text(recipe)
    return build(home / "mine.toml", home / "data", size=128, **options)


def test_a_shared_material_carries_no_edit_to_another_support(home):
    """Even next to the region, where a rendered edit is not cut off."""
    dataset = made_from(home)
    assert compbench.verify(dataset.folder, workers=1).passed
    near_and_checked = 0
    for pair in dataset.pairs("train"):
        region = pair.regions == pair.support + 1
        change = np.abs(pair.source.astype(int) - pair.edited).max(axis=2)
        near = scipy.ndimage.binary_dilation(region, iterations=2) & ~scipy.ndimage.binary_dilation(
            region, np.ones((3, 3))
        )
        assert np.mean(change[near] > 0) < 0.1
        assert np.mean(change[region] > 8) > 0.9
        near_and_checked += near.sum()
    assert near_and_checked > 1000


def test_an_edit_is_of_the_texture_as_tinted(home):
    pair = next(pair for pair in made_from(home).pairs("test") if (pair.support, pair.operation) == (0, 1))
    before, after = (np.median(image[pair.regions == 1], axis=0) for image in (pair.source, pair.edited))
    tinted = np.array([115, 120, 20])
    assert after / after.sum() == pytest.approx((255 - tinted) / (255 - tinted).sum(), abs=0.02)
    assert before / before.sum() == pytest.approx(tinted / tinted.sum(), abs=0.02)


def test_a_body_brings_those_below_it_unless_a_geom_is_named(home):
    def owners_of_the_blue_tip(recipe):
        pair = made_from(home, recipe, overwrite=True).pairs("test")[0]
        return set(pair.regions[scipy.ndimage.binary_erosion(pair.source[..., 2] > 2.0 * pair.source[..., 0] + 9)])

    assert owners_of_the_blue_tip(RECIPE) == {3}
    assert owners_of_the_blue_tip(RECIPE.replace('["Ground"]', '["Ground", "t?p"]')) == {1}


def test_the_task_is_the_files_content_and_not_their_place(home, tmp_path):
    first = made_from(home)
    elsewhere = shutil.copytree(home / "model", tmp_path / "elsewhere/model").parent
    (elsewhere / "model/scene.xml").write_bytes(MODEL.replace("\n", "\r\n").encode())
    assert contents(made_from(elsewhere, workers=2).folder) == contents(first.folder)
    assert not any(tmp_path.name.encode() in path.read_bytes() for path in first.folder.glob("*.*"))
    PIL.Image.new("RGB", (8, 8), (40, 120, 230)).save(home / "model/assets/paint.png")
    with pytest.raises(compbench.CompbenchError, match="other input files"):
        made_from(home)


def test_the_settings_choose_the_shots_and_equal_shots_cannot_fill_the_splits(home):
    still = 'keyframe = "turned"\npose_variation = 0\nelevation_deg = [30, 30]\ndistance = [4, 4]\nlook_at = "arm"\n'
    recipe = RECIPE.replace("[source.regions]", f"{still}[source.regions]")
    for scene in scenes_of(made_from(home, recipe)).values():
        shot = scene["shot"]
        assert (shot["qpos"], shot["elevation_deg"], shot["distance"], shot["target"]) == ([1], 30, 4, [0, 0, 0.6])
    with pytest.raises(compbench.CompbenchError, match="unrelated scenes are needed, and there are 1"):
        made_from(home, recipe.replace("keyframe", "azimuth_deg = [9, 9]\nkeyframe"), overwrite=True)


def test_a_model_that_can_give_no_scene_is_given_up_on_soon(home):
    PIL.Image.new("L", (8, 8), 128).save(home / "model/assets/paint.png")
    recipe = RECIPE.replace('"ground", "base"', '"base"').replace("scenes = 5", "scenes = 100000")
    with pytest.raises(compbench.CompbenchError, match="200 because base-hue changes its region by less than 8"):
        made_from(home, recipe.replace("[source.regions]", "distance = [2, 2]\n[source.regions]"))


def test_distractor_edits_and_shifts_within_the_recipes_ranges(home):
    recipe = "distractor_edits = true\nviewpoint_shift = true\n" + RECIPE.replace('["ground", ', "[")
    dataset = made_from(home, recipe.replace("[source.regions]", "elevation_deg = [25, 30]\n[source.regions]"))
    assert compbench.verify(dataset.folder, workers=1).passed
    train = dataset.pairs("train")
    for position, pair in enumerate(train):
        metadata = train.metadata(position)
        assert metadata["distractor"]["region"] == "ground"
        assert 25 <= metadata["shift"]["elevation_deg"] <= 30
        assert 0 < abs(metadata["shift"]["azimuth_deg"] - metadata["shot"]["azimuth_deg"]) <= 20
        assert set(np.unique(train.edited_regions(position))) == {0, 1, 2}
        assert (train.edited_regions(position) != pair.regions).any()


TWO_BODIES = """supports = ["one", "two"]
operations = ["darken", "pattern"]
material_operations = ["darken"]
scenes = 3
input = "{}"
[source]
kind = "mjcf"
[source.regions]
one = {{ bodies = ["one"] }}
two = {{ bodies = ["two"] }}
"""
URDF = """<robot name="r"><link name="root"/>
<link name="one"><collision><geometry><mesh filename="assets/wedge.obj"/></geometry></collision></link>
<link name="two"><collision><geometry><sphere radius="0.5"/></geometry></collision></link>
<joint name="one" type="continuous"><parent link="root"/><child link="one"/></joint>
<joint name="two" type="continuous"><parent link="root"/><child link="two"/><origin xyz="0 0 -1"/></joint>
</robot>"""
WITH_INCLUDE = """<mujoco><include file="assets/robot.xml"/><worldbody>
<body name="one"><geom type="mesh" mesh="wedge" material="paint"/></body>
<body name="two" pos="0 0 -1"><geom size="0.5"/></body>
</worldbody></mujoco>"""
INCLUDED = """<mujoco><asset><mesh name="wedge" file="wedge.obj"/>
<texture name="paint" type="2d" file="paint.png"/><material name="paint" texture="paint"/></asset></mujoco>"""


@pytest.mark.parametrize(("name", "text"), [("robot.urdf", URDF), ("a.xml", WITH_INCLUDE), ("a.mjcf", WITH_INCLUDE)])
def test_any_model_that_mujoco_loads_works_and_its_meshes_are_in_the_fingerprint(name, text, home):
    (home / "model" / name).write_text(text)
    (home / "model/assets/robot.xml").write_text(INCLUDED)
    recipe = TWO_BODIES.format(f"model/{name}")
    assert compbench.verify(made_from(home, recipe).folder, workers=1).passed
    elsewhere = shutil.copytree(home, home.with_name("elsewhere"))
    made_from(elsewhere, recipe)  # It is up to date.
    (home / "model/assets/wedge.obj").write_text(WEDGE.replace("v 0 0 1", "v 0 0 1.1"))
    with pytest.raises(compbench.CompbenchError, match="other input files"):
        made_from(home, recipe)


@pytest.mark.parametrize(("setting", "radius", "is_red"), [("", 0.3, True), ("", 0.05, False), ("[0, 1]", 0.3, False)])
def test_collision_geoms_are_hidden_where_visual_ones_stand_for_them(setting, radius, is_red, home):
    geoms = (
        f'<geom size="{radius}" rgba="1 0 0 1" group="1" contype="0" conaffinity="0"/>'
        '<geom type="box" size=".31 .31 .31" rgba="0 1 0 1"/>'
    )
    bodies = f'<body name="one">{geoms}</body><body name="two" pos="0 0 1">{geoms}</body>'
    (home / "robot.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    recipe = TWO_BODIES.format("robot.xml").replace(
        '"mjcf"', f'"mjcf"\ngeom_groups = {setting}' if setting else '"mjcf"'
    )
    pair = made_from(home, recipe).pairs("test")[0]
    assert pair.source[pair.regions > 0].mean(axis=0).argmax() == (0 if is_red else 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["Ground"]', '["grund"]', "unknown geom 'grund'. Did you mean 'ground'"),
        ('["base"]', '["arm"]', "assigns the body arm to both base and arm"),
        ('{ bodies = ["base"] }', "{}", "no geom is left for the support base"),
        ("bodies", "bodys", "unknown key 'bodys'.*Did you mean 'bodies'"),
        ("invert", "pattern", "only the colours can change"),
        ("scene.xml", "assets/wedge.obj", "MuJoCo cannot load"),
        ('"mjcf"', '"mjcf"\ngeom_groups = [3]', r"no geom of ground is rendered: they are in the groups \[0\]"),
        ('"mjcf"', '"mjcf"\ngeom_groups = [6]', "geom_groups"),
        ('input = "model/scene.xml"', "", "needs an MJCF file"),
    ],
)
def test_a_bad_recipe_is_explained(old, new, message, home):
    with pytest.raises(compbench.CompbenchError, match=message):
        made_from(home, RECIPE.replace(old, new))
