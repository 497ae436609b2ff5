import pytest

import compbench

CLEAN = """name = "mine"
supports = ["floor", "wall"]
operations = ["hue", "invert"]
scenes = 12

[source]
kind = "mujoco"
"""


def load(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return compbench.load_recipe(tmp_path / "mine.toml", **options)


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.upper(),
        "# My recipe\n\n\n" + CLEAN,
        CLEAN.replace("12", '"12"'),
        CLEAN.replace("12", "12.0"),
        "strength = 1\nheld_out = 1\nrandom_split = false\n" + CLEAN,
        CLEAN.replace('"wall"', '" Wall "'),
        CLEAN.replace('name = "mine"', "seed = 0"),
    ],
)
def test_a_recipe_as_people_save_it_is_the_same_recipe(variant, tmp_path):
    assert load(tmp_path, variant).to_dict() == load(tmp_path, CLEAN).to_dict()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("scenes", "scense"), "unknown key 'scense'. Did you mean 'scenes'"),
        (CLEAN.replace("invert", "invrt"), "Did you mean 'invert'"),
        (CLEAN.replace("wall", "walls"), "Did you mean 'wall'"),
        (CLEAN.replace("mujoco", "mojoco"), "Did you mean 'mujoco'"),
        (CLEAN + "seed = 3", r"unknown key in \[source\] 'seed'"),
        (CLEAN.replace("wall", "floor"), "listed twice"),
        (CLEAN.replace(', "wall"', ""), "2 to 16 names"),
        (CLEAN.replace("mine", "../elsewhere"), "A name has at most 64"),
        (CLEAN.replace("12", "0"), "`scenes`"),
        ("Scenes = 3\n" + CLEAN, "given twice"),
        ("My recipe\n" + CLEAN, "not valid TOML.*line 1"),
        (CLEAN.split("[source]")[0], r"needs a \[source\]"),
        ('material_operations = ["hue"]\n' + CLEAN.replace("mujoco", "shapes3d"), "has no materials"),
        ('material_operations = ["blur"]\n' + CLEAN.replace("invert", "blur"), "cannot be applied to a material"),
        (CLEAN.replace("invert", "move"), "move needs a source with objects"),
        ("strength = 1.5\n" + CLEAN, "above 0 and at most 1"),
        ("strength = { hew = 0.5 }\n" + CLEAN, "Did you mean 'hue'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="nesting"),
        pytest.param("#" * 2**21, "more than 1 MiB", id="size"),
    ],
)
def test_a_bad_recipe_is_explained(text, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        load(tmp_path, text)


def test_a_wrong_name_gets_a_suggestion():
    with pytest.raises(compbench.CompbenchError, match="Did you mean 'shapes3d'"):
        compbench.load_recipe("shapes")


def test_the_seed_changes_the_task_and_the_description_does_not(tmp_path):
    identity = load(tmp_path, CLEAN).identity
    assert load(tmp_path, 'description = "Words"\n' + CLEAN).identity == identity
    assert load(tmp_path, CLEAN, seed=1).identity != identity
