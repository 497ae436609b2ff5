"""Recipes with distractor edits and viewpoint shifts."""

from pathlib import Path

PHOTOGRAPHS = """
supports = ["person", "background"]
operations = ["hue", "invert", "pattern"]
[source]
kind = "coco"
[source.regions]
person = { categories = ["person"] }
car = { categories = ["car"] }
dog = { categories = ["dog"] }
background = { rest = "background" }
"""
OBJECTS = """
supports = ["box", "capsule"]
operations = ["move", "turn", "recolour"]
material_operations = ["recolour"]
scenes = 3
[source]
kind = "mujoco-objects"
"""
ROOMS = """
supports = ["floor", "object"]
operations = ["hue", "pattern"]
material_operations = ["hue", "pattern"]
scenes = 3
[source]
kind = "mujoco"
"""
DISTRACTORS, SHIFTS = "distractor_edits = true\n", "viewpoint_shift = true\n"
# A ball or a cylinder looks the same when it is turned.
UNTURNED = OBJECTS.replace("turn", "remove").replace("capsule", "ball")

RECIPES = {
    "photograph": PHOTOGRAPHS,
    "photograph-binding": DISTRACTORS + PHOTOGRAPHS,
    "photograph-viewpoint": SHIFTS + PHOTOGRAPHS,
    "photograph-both": DISTRACTORS + SHIFTS + PHOTOGRAPHS,
    "objects-turned": OBJECTS,
    "objects-binding": DISTRACTORS + UNTURNED,
    "objects-both": DISTRACTORS + SHIFTS + UNTURNED,
    "rooms-binding": DISTRACTORS + ROOMS,
    "rooms-viewpoint": SHIFTS + ROOMS.replace('material_operations = ["hue", "pattern"]', ""),
}


def write_recipe(name, folder, lines=""):
    (path := Path(folder, f"{name}.toml")).write_text(f"{lines}\n{RECIPES[name]}")
    return path
