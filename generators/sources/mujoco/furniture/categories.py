"""Each category of furniture is a function that draws a style and proportions, and returns the object's parts.

Only proportions matter here, because every object is scaled to a common size afterwards. Each object must look
different when it is turned, and show enough of its main material for a change of colour to be clear.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from random import Random

from compbench.generators.seeding import pick
from compbench.generators.sources.mujoco.furniture.parts import Material, Part, Solid, block, legs, rod, spaced
from compbench.generators.sources.mujoco.room import Vector


def chair(rng: Random) -> list[Part]:
    """Build a wooden, padded, office or easy chair."""
    style = pick(rng, ["ladder", "spindle", "padded", "office", "lounge", "club", "skirted"])
    width, depth, seat, back = rng.uniform(0.46, 0.56), rng.uniform(0.44, 0.52), 0.44, rng.uniform(0.34, 0.55)
    if style in ("lounge", "club"):
        width, depth, seat = 1.15 * width, 1.3 * depth, rng.uniform(0.3, 0.38)
    wood, rear, top = rng.uniform(0.05, 0.08), depth / 2 - 0.03, seat + back
    if style in ("ladder", "spindle"):
        frame = pick(rng, _FRAME_MATERIALS)
        parts = [block((0, 0, seat), (width, depth, 0.06)), *legs(width, depth, seat, wood, frame)]
        parts += [block((x * (width - wood) / 2, rear, seat + back / 2), (wood, wood, back), frame) for x in (-1, 1)]
        parts.append(block((0, rear, top - 0.04), (width + 0.01, wood + 0.01, rng.uniform(0.1, 0.16))))
        if style == "ladder":
            return parts + [block((0, rear, seat + back * z), (width, 0.03, 0.08)) for z in (0.28, 0.56)]
        slats = spaced(pick(rng, [2, 3, 4]), width - 2 * wood)
        return parts + [block((x, rear, seat + back / 2), (0.055, 0.03, back)) for x in slats]
    lean, padding = rng.uniform(12, 22) if style == "lounge" else rng.uniform(3, 10), rng.uniform(0.09, 0.16)
    parts = [
        block((0, 0, seat), (width, depth, padding), solid="cushion"),
        block((0, rear + 0.03, seat + back / 2), (width, padding, back), solid="cushion", lean_deg=lean),
        *_pillows(rng, [0], rear - 0.12, seat + 0.2, 0.3),
    ]
    if style == "office":
        parts.append(rod((0, 0, 0.06), (0, 0, seat), 0.07))
        spokes = [math.tau * number / 5 for number in range(5)]
        parts += [rod((0, 0, 0.09), (0.32 * math.cos(a), 0.32 * math.sin(a), 0.03), 0.055) for a in spokes]
    else:
        parts += legs(width, depth, seat, wood, splay=pick(rng, [0, 0.25]))
    if style in ("club", "skirted"):
        parts.append(block((0, 0, seat / 2 + 0.03), (width + 0.01, depth + 0.01, seat - 0.1)))
    for x in (-width / 2, width / 2) if style in ("lounge", "club") or rng.random() < 0.3 else ():
        if style == "club":
            parts.append(block((1.2 * x, 0.03, seat / 2 + 0.16), (0.13, depth, seat + 0.16), solid="cushion"))
        else:
            parts += _open_arm(x, depth, seat, wood)
    return parts


def table(rng: Random) -> list[Part]:
    """Build a table or a desk, which may have ornaments on it."""
    style = pick(rng, ["dining", "oval", "trestle", "pedestal", "console", "slab", "desk"])
    width, height = (rng.uniform(0.7, 0.95), 0.85) if style == "console" else (rng.uniform(1.0, 1.5), 0.74)
    depth, height = width / rng.uniform(1.6, 2.1), height * rng.uniform(0.85, 1.15)
    thickness, wood, frame = rng.uniform(0.05, 0.11), rng.uniform(0.07, 0.13), pick(rng, _FRAME_MATERIALS)
    outline: Solid = "cylinder" if style in ("oval", "pedestal") else "box"
    parts = [block((0, 0, height), (width, depth, thickness), solid=outline)]
    for x in spaced(2, 0.8 * width):
        parts += _ornament(rng, (x, rng.uniform(-0.1, 0.1), height + thickness / 2))
    if style == "oval":
        return parts + legs(0.8 * width, 0.8 * depth, height, 0.8 * wood, frame, splay=0.3)
    if style == "pedestal":
        parts.append(rod((0, 0, 0.03), (0, 0, height), rng.uniform(1.5, 3) * wood, frame))
        return [*parts, block((0, 0, 0.04), (0.5 * width, 0.7 * depth, 0.08), frame, "cone")]
    if style == "trestle":
        for x, y in itertools.product((-0.38 * width, 0.38 * width), (-0.4 * depth, 0.4 * depth)):
            parts.append(rod((x, y, 0), (x, -y, height), wood, frame, "box"))
        return [*parts, block((0, 0, height / 2), (0.76 * width, 0.05, 0.05), frame)]
    if style in ("slab", "desk"):
        for side, thick in zip(
            pick(rng, [(-1, 1), (1, -1)]), (wood, 0.3 * width if style == "desk" else wood), strict=True
        ):
            parts.append(
                block((side * (0.48 * width - thick / 2), 0, height / 2), (thick, 0.92 * depth, height), frame)
            )
        return parts
    apron = rng.uniform(0.12, 0.2) if style == "console" else rng.uniform(0.05, 0.12)
    parts.append(block((0, 0, height - apron / 2), (0.9 * width, 0.86 * depth, apron)))
    return parts + legs(0.92 * width, 0.9 * depth, height, wood, frame, pick(rng, _LEG_SOLIDS))


def sofa(rng: Random) -> list[Part]:
    """Build a sofa with two or three seats."""
    style = pick(rng, ["boxy", "rolled", "raised", "high-backed", "wooden", "armless"])
    seats = 2 if style == "high-backed" else pick(rng, [2, 2, 2, 3])
    inner, depth, arm = seats * rng.uniform(0.5, 0.6), rng.uniform(0.6, 0.8), rng.uniform(0.1, 0.22)
    lift = rng.uniform(0.07, 0.12) if style in ("boxy", "rolled") else rng.uniform(0.2, 0.36)
    back = rng.uniform(0.62, 0.8) if style == "high-backed" else rng.uniform(0.4, 0.58)
    seat, lean = lift + (0.1 if lift > 0.15 else 0.24), rng.uniform(6, 15)
    arm *= style not in ("wooden", "armless")
    armrest = seat + rng.uniform(0.26, 0.36)
    parts = [
        block(
            (0, 0, (lift + seat) / 2), (inner + arm, depth - 0.04, seat - lift), "trim" if style == "wooden" else "main"
        ),
        block((0, depth / 2 - 0.06, seat + back / 2 - 0.04), (inner + arm, 0.12, back), solid="cushion"),
        *legs(0.95 * inner + 2 * arm, 0.9 * depth, lift + 0.02, 0.08, splay=0.08 * (lift > 0.15)),
        *_pillows(rng, spaced(2, 1.2 * inner), depth / 2 - 0.34, seat + 0.3, 0.36),
    ]
    for x in spaced(seats, inner):
        parts.append(block((x, -0.05, seat + 0.06), (inner / seats, depth - 0.06, 0.17), solid="cushion"))
        rest = x, depth / 2 - 0.17, seat + 0.12 + back / 2
        parts.append(block(rest, (inner / seats, 0.18, back), solid="cushion", lean_deg=lean))
    for x in (-(inner + arm) / 2, (inner + arm) / 2):
        if style == "wooden":
            parts += _open_arm(x, depth, seat + 0.08, 0.08)
        elif arm:
            parts.append(block((x, 0, (lift + armrest) / 2), (arm, depth, armrest - lift), solid="cushion"))
        if style == "rolled":
            parts.append(rod((x, -depth / 2, armrest - 0.04), (x, depth / 2, armrest - 0.04), 1.4 * arm, "main"))
    return parts


def shelf(rng: Random) -> list[Part]:
    """Build a shelving unit with books on it."""
    style = pick(rng, ["bookcase", "cubbies", "rack", "stepped"])
    levels, width = pick(rng, [2, 2, 3, 3, 4]), rng.uniform(0.8, 1.4)
    depth, gap, board = rng.uniform(0.28, 0.45), rng.uniform(0.3, 0.4), rng.uniform(0.04, 0.07)
    lift, frame = pick(rng, [0.03, 0.12, 0.28]), pick(rng, _FRAME_MATERIALS)
    height, middle = levels * gap, lift + levels * gap / 2
    if style == "stepped":
        depths = [depth * (1.6 - level / levels) for level in range(levels + 1)]
        parts = [rod((x, -1.1 * depth, 0), (x, 0, lift + height), 0.07, frame, "box") for x in (-width / 2, width / 2)]
        parts += [
            rod((x, depth / 2, 0), (x, depth / 2, lift + height), 0.07, frame, "box") for x in (-width / 2, width / 2)
        ]
    elif style == "rack":
        depths, parts = [depth] * (levels + 1), legs(width + 0.04, depth + 0.04, lift + height + 0.06, 0.06, frame)
    else:
        depths, parts = [depth] * (levels + 1), legs(0.95 * width, 0.9 * depth, lift, 0.07)
        parts += [block((x * (width - board + 0.01) / 2, 0, middle), (board, depth + 0.01, height)) for x in (-1, 1)]
        if style == "cubbies":
            parts.append(block((0, 0.04, middle), (board, depth - 0.1, height), "trim"))
        if rng.random() < 0.4:
            parts.append(block((0, depth / 2 - 0.02, middle), (width - board, 0.02, height), "trim"))
    for level, deep in enumerate(depths):
        z, x = lift + level * gap, rng.uniform(-0.5, 0.5) * (width - 0.5)
        parts.append(block((0, (depth - deep) / 2, z), (width, deep, board)))
        if level == levels:
            parts += _ornament(rng, (x, 0.05, z + board / 2))
        for offset in spaced(count := pick(rng, [0, 2, 3, 4]), 0.085 * count) if level < levels else ():
            tall = rng.uniform(0.5, 0.75) * gap
            parts.append(
                block(
                    (x + offset, 0, z + (board + tall) / 2), (0.075, 0.6 * depth, tall), pick(rng, _CLUTTER_MATERIALS)
                )
            )
    return parts


def cabinet(rng: Random) -> list[Part]:
    """Build a chest of drawers."""
    width, depth, height = rng.uniform(0.7, 1.2), rng.uniform(0.36, 0.48), rng.uniform(0.55, 0.9)
    lift, drawers = pick(rng, [0.06, 0.2, 0.3]), pick(rng, [2, 3])
    parts = [block((0, 0, lift + height / 2), (width, depth, height)), *legs(0.92 * width, 0.9 * depth, lift, 0.07)]
    for z in spaced(drawers, 0.92 * height):
        middle = 0, -depth / 2, lift + height / 2 + z
        parts.append(block(middle, (0.88 * width, 0.04, 0.78 * height / drawers), "trim"))
        parts.append(block(middle, (0.2, 0.1, 0.05), "glass"))
    return parts + _ornament(rng, (rng.uniform(-0.2, 0.2), 0, lift + height))


def easel(rng: Random) -> list[Part]:
    """Build an easel with a canvas."""
    width, height = rng.uniform(0.7, 1.0), rng.uniform(0.55, 0.75)
    feet = (-0.38, -0.2, 0), (0.38, -0.2, 0), (0, 0.55, 0)
    parts = [rod(foot, (0.3 * foot[0], 0.1, 1.25), 0.07, "trim", "box") for foot in feet]
    parts.append(block((0, -0.16, 0.46), (width, 0.14, 0.05), "trim"))
    return [*parts, block((0, -0.08, 0.48 + height / 2), (width, 0.06, height), lean_deg=13)]


def lamp(rng: Random) -> list[Part]:
    """Build a floor lamp with one or two shades."""
    style = pick(rng, ["arc", "angled", "twin"])
    height, reach, shade = rng.uniform(1.2, 1.35), rng.uniform(0.65, 0.85), rng.uniform(0.55, 0.68)
    outline: Solid = pick(rng, ["cone", "cone", "cylinder"])
    if style == "twin":
        parts = [block((0, 0, 0.04), (0.5, 0.5, 0.08), solid="cylinder"), rod((0, 0, 0), (0, 0, 0.55 * height), 0.07)]
        for x, z in ((-0.6 * reach, height), (0.6 * reach, rng.uniform(0.7, 1) * height)):
            parts.append(rod((0, 0, 0.5 * height), (x, 0, z - 0.1), 0.06))
            parts.append(block((x, 0, z), (0.85 * shade, 0.85 * shade, 0.65 * shade), solid=outline))
        return parts
    bends = (
        [(0, 0.0), (0, 0.75), (0.2, 1.0), (0.6, 1.08), (1, 0.98)] if style == "arc" else [(0, 0), (-0.2, 0.6), (1, 1)]
    )
    path = [(0.0, reach * (0.5 - along), height * up) for along, up in bends]
    parts = [rod(path[number], path[number + 1], 0.07) for number in range(len(path) - 1)]
    parts.append(block((0, reach / 2, 0.05), (0.5, 0.5, 0.1), solid="cylinder"))
    return [*parts, block((0, -reach / 2, height - 0.3 * shade), (shade, shade, 0.7 * shade), solid=outline)]


def plant(rng: Random) -> list[Part]:
    """Build a long planter with two plants."""
    style = pick(rng, ["leafy", "topiary", "spiky"])
    width, depth, height = rng.uniform(0.8, 1.1), rng.uniform(0.34, 0.42), rng.uniform(0.34, 0.48)
    lift = pick(rng, [0, 0, 0.22])
    soil = lift + height
    parts = [
        block((0, 0, lift + height / 2), (width, depth, height), solid=pick(rng, ["box", "cushion"])),
        block((0, 0, soil), (width - 0.12, depth - 0.12, 0.02), "glass"),
        *(legs(0.85 * width, 0.85 * depth, lift + 0.05, 0.06) if lift else []),
    ]
    for x in spaced(2, 0.9 * width):
        tall = rng.uniform(0.45, 0.75)
        if style == "topiary":
            crown = rng.uniform(0.32, 0.45)
            parts.append(rod((x, 0, soil), (x, 0, soil + 0.7 * tall), 0.05))
            parts.append(block((x, 0, soil + 0.7 * tall), (crown, crown, crown), "foliage", "ball"))
            continue
        spread, breadth = (0.3, 0.2) if style == "leafy" else (0.16, 0.11)
        for number in range(6):
            angle, rise = number + rng.random(), rng.uniform(0.6, 1.1) * tall
            tip = x + spread * math.cos(angle), spread * math.sin(angle), soil + rise
            parts.append(rod((x, 0, soil - 0.05), tip, breadth, "foliage", "ball", flatness=2.5))
    return parts


def television(rng: Random) -> list[Part]:
    """Build a television set on legs."""
    width, depth, lift = rng.uniform(0.75, 1.0), rng.uniform(0.4, 0.55), rng.uniform(0.2, 0.45)
    height = width * rng.uniform(0.65, 0.8)
    middle, front = lift + height / 2, -depth / 2
    parts = [
        block((0, 0, middle), (width, depth, height), solid=pick(rng, ["box", "cushion"])),
        block((-0.08 * width, front, middle), (0.66 * width, 0.06, 0.72 * height), "glass", "cushion"),
        *legs(0.9 * width, 0.9 * depth, lift + 0.04, 0.065, splay=0.25),
    ]
    for side in (-1, 1):
        dial = 0.35 * width, front, middle + side * 0.15 * height
        parts.append(block(dial, (0.09, 0.06, 0.09), "trim", "ball"))
        parts.append(rod((0, 0, lift + height), (side * 0.2, 0, lift + height + 0.26), 0.03))
    return parts


def _open_arm(x: float, depth: float, seat: float, wood: float) -> list[Part]:
    rest, post = (x, 0.03, seat + 0.21), (x, 0.08 - depth / 2, seat + 0.08)
    return [block(rest, (wood, depth, 0.05), "trim"), block(post, (0.05, 0.05, 0.26), "trim")]


def _pillows(rng: Random, xs: Sequence[float], y: float, z: float, side: float) -> list[Part]:
    return [block((x, y, z), (side, 0.13, side), "accent", "cushion", 20) for x in xs if rng.random() < 0.45]


def _ornament(rng: Random, place: Vector) -> list[Part]:
    """Return the parts of a vase, a bowl, some books or nothing, standing at `place`."""
    x, y, z = place
    vase = [block((x, y, z + 0.1), (0.15, 0.15, 0.2), "accent", "cone")]
    flowers = [*vase, block((x, y, z + 0.27), (0.22, 0.22, 0.2), "foliage", "ball")]
    bowl = [block((x, y, z + 0.04), (0.26, 0.26, 0.1), "accent", "ball")]
    books = [block((x, y, z + 0.04), (0.26, 0.2, 0.08), pick(rng, _CLUTTER_MATERIALS))]
    return pick(rng, [vase, flowers, bowl, books, [], [], []])


_CLUTTER_MATERIALS: list[Material] = ["accent", "trim", "glass", "foliage"]
_FRAME_MATERIALS: list[Material] = ["main", "trim"]
_LEG_SOLIDS: list[Solid] = ["box", "cylinder"]

Builder = Callable[[Random], list[Part]]
SUPPORTS: dict[str, Builder] = {each.__name__: each for each in (chair, table, sofa, shelf)}
DISTRACTORS: dict[str, Builder] = {each.__name__: each for each in (lamp, plant, television, cabinet, easel)}
