"""The categories of objects. Each is a function that draws a style and its proportions, and builds it.

Only proportions matter here, as every object is scaled to a common size afterwards. Each must look different when it
is turned, and show enough of its main material for a change of colour to be plain.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

from compbench.generators.sources.mujoco.furniture.parts import Material, Part, Solid, block, legs, rod, spaced

T = TypeVar("T")


def pick(rng: Random, options: Sequence[T]) -> T:
    """Choose an option. Unlike `Random.choice`, this gives the same one in every release of Python."""
    return options[int(rng.random() * len(options))]


def chair(rng: Random) -> list[Part]:
    style = pick(rng, ["ladder", "spindle", "padded", "office", "lounge"])
    width, depth, seat, back = rng.uniform(0.46, 0.56), rng.uniform(0.44, 0.52), 0.44, rng.uniform(0.38, 0.55)
    if style == "lounge":
        width, depth, seat = 1.2 * width, 1.2 * depth, rng.uniform(0.3, 0.36)
    wood, rear, top = rng.uniform(0.05, 0.07), depth / 2 - 0.03, seat + back
    if style in ("ladder", "spindle"):
        frame: Material = pick(rng, ["main", "trim"])
        parts = [block((0, 0, seat), (width, depth, 0.06)), *legs(width, depth, seat, wood, frame)]
        parts += [block((x * (width - wood) / 2, rear, seat + back / 2), (wood, wood, back), frame) for x in (-1, 1)]
        parts.append(block((0, rear, top - 0.04), (width + 0.01, wood + 0.01, rng.uniform(0.1, 0.16))))
        if style == "ladder":
            return parts + [block((0, rear, seat + back * z), (width, 0.03, 0.08)) for z in (0.28, 0.56)]
        slats = spaced(pick(rng, [2, 3, 4]), width - 2 * wood)
        return parts + [block((x, rear, seat + back / 2), (0.055, 0.03, back)) for x in slats]
    lean = rng.uniform(12, 22) if style == "lounge" else rng.uniform(3, 10)
    parts = [
        block((0, 0, seat), (width, depth, rng.uniform(0.09, 0.14)), solid="cushion"),
        block((0, rear + 0.04, seat + back / 2 + 0.04), (width, 0.1, back), solid="cushion", lean_deg=lean),
    ]
    if style == "office":
        parts.append(rod((0, 0, 0.06), (0, 0, seat), 0.07))
        spokes = [math.tau * number / 5 for number in range(5)]
        parts += [rod((0, 0, 0.09), (0.32 * math.cos(a), 0.32 * math.sin(a), 0.03), 0.055) for a in spokes]
    else:
        parts += legs(width, depth, seat, wood, splay=pick(rng, [0, 0.25]))
    if style == "lounge" or rng.random() < 0.4:
        for x in (-width / 2, width / 2):
            parts.append(block((x, 0.03, seat + 0.21), (wood, depth, 0.04), "trim"))
            parts.append(block((x, 0.08 - depth / 2, seat + 0.1), (0.04, 0.04, 0.2), "trim"))
    return parts


def table(rng: Random) -> list[Part]:
    style = pick(rng, ["dining", "oval", "trestle", "pedestal", "console"])
    width, height = (rng.uniform(0.7, 0.95), 0.85) if style == "console" else (rng.uniform(1.05, 1.5), 0.74)
    depth, height = width / rng.uniform(1.6, 2.0), height * rng.uniform(0.88, 1.12)
    thickness, wood, frame = rng.uniform(0.05, 0.09), rng.uniform(0.07, 0.11), pick(rng, _FRAMES)
    outline: Solid = "cylinder" if style in ("oval", "pedestal") else "box"
    parts = [block((0, 0, height), (width, depth, thickness), solid=outline)]
    if style == "oval":
        return parts + legs(0.8 * width, 0.8 * depth, height, 0.8 * wood, frame, splay=0.3)
    if style == "pedestal":
        parts.append(rod((0, 0, 0.03), (0, 0, height), 2 * wood, frame))
        return [*parts, block((0, 0, 0.04), (0.5 * width, 0.7 * depth, 0.08), frame, "cone")]
    if style == "trestle":
        for x in (-0.38 * width, 0.38 * width):
            crossing = 0.4 * depth
            parts += [rod((x, y * crossing, 0), (x, -y * crossing, height), wood, frame, "box") for y in (-1, 1)]
        return [*parts, block((0, 0, height / 2), (0.76 * width, 0.05, 0.05), frame)]
    apron = rng.uniform(0.12, 0.18) if style == "console" else rng.uniform(0.05, 0.1)
    parts.append(block((0, 0, height - apron / 2), (0.9 * width, 0.86 * depth, apron)))
    return parts + legs(0.92 * width, 0.9 * depth, height, wood, frame, pick(rng, _LEG_SOLIDS))


def sofa(rng: Random) -> list[Part]:
    style = pick(rng, ["boxy", "rolled", "raised", "high-backed"])
    seats = 2 if style == "high-backed" else pick(rng, [2, 2, 2, 3])
    inner, depth, arm = seats * rng.uniform(0.45, 0.56), rng.uniform(0.68, 0.8), rng.uniform(0.14, 0.22)
    lift = rng.uniform(0.22, 0.32) if style in ("raised", "high-backed") else rng.uniform(0.07, 0.12)
    back = rng.uniform(0.62, 0.8) if style == "high-backed" else rng.uniform(0.42, 0.55)
    seat, lean = lift + (0.12 if lift > 0.2 else 0.24), rng.uniform(6, 15)
    arm *= 0.55 if style == "raised" else 1
    width, armrest = inner + 2 * arm, seat + rng.uniform(0.26, 0.36)
    parts = [
        block((0, 0, (lift + seat) / 2), (inner + arm, depth - 0.04, seat - lift)),
        block((0, depth / 2 - 0.05, (lift + seat + back) / 2), (inner + arm, 0.14, seat + back - lift), solid="cushion"),
        *legs(0.95 * width, 0.9 * depth, lift + 0.02, 0.08, splay=0.08 * (lift > 0.2)),
    ]
    for x in spaced(seats, inner):
        parts.append(block((x, -0.05, seat + 0.06), (inner / seats, depth - 0.06, 0.17), solid="cushion"))
        rest = x, depth / 2 - 0.19, seat + 0.12 + back / 2
        parts.append(block(rest, (inner / seats, 0.2, back), solid="cushion", lean_deg=lean))
    for x in (-(inner + arm) / 2, (inner + arm) / 2):
        parts.append(block((x, 0, (lift + armrest) / 2), (arm, depth, armrest - lift), solid="cushion"))
        if style == "rolled":
            parts.append(rod((x, -depth / 2, armrest - 0.04), (x, depth / 2, armrest - 0.04), 1.4 * arm, "main"))
    return parts


def shelf(rng: Random) -> list[Part]:
    style = pick(rng, ["bookcase", "cubbies", "rack", "low"])
    levels = 2 if style == "low" else pick(rng, [3, 3, 4])
    width = rng.uniform(1.0, 1.4) if style == "low" else rng.uniform(0.9, 1.35)
    depth, gap, board = rng.uniform(0.28, 0.38), rng.uniform(0.32, 0.4), rng.uniform(0.04, 0.06)
    lift = pick(rng, [0.03, 0.03, 0.2])
    height, middle = levels * gap, lift + levels * gap / 2
    parts = [block((0, 0, lift + level * gap), (width, depth, board)) for level in range(levels + 1)]
    if style == "rack":
        parts += legs(width + 0.04, depth + 0.04, lift + height + 0.06, 0.06, pick(rng, _FRAMES))
    else:
        parts += [block((x * (width - board + 0.01) / 2, 0, middle), (board, depth + 0.01, height)) for x in (-1, 1)]
        if style != "bookcase":
            parts.append(block((0, 0.04, middle), (board, depth - 0.1, height), "trim"))
        parts += legs(0.95 * width, 0.9 * depth, lift, 0.07)
        if rng.random() < 0.6:
            parts.append(block((0, depth / 2 - 0.02, middle), (width - board, 0.02, height), pick(rng, _FRAMES)))
    for level in range(levels):
        if rng.random() < 0.7:
            start = rng.uniform(-0.42, 0.42) * (width - 0.45) - 0.14
            for number in range(pick(rng, [2, 3, 4])):
                tall = rng.uniform(0.5, 0.75) * gap
                book = start + 0.085 * number, -0.03, lift + level * gap + (board + tall) / 2
                parts.append(block(book, (0.075, 0.6 * depth, tall), pick(rng, ["trim", "glass", "foliage"])))
    return parts


def lamp(rng: Random) -> list[Part]:
    style = pick(rng, ["arc", "angled", "twin"])
    height, reach, shade = rng.uniform(1.2, 1.35), rng.uniform(0.65, 0.85), rng.uniform(0.55, 0.68)
    outline: Solid = pick(rng, ["cone", "cone", "cylinder"])
    if style == "twin":
        parts = [block((0, 0, 0.04), (0.5, 0.5, 0.08), solid="cylinder"), rod((0, 0, 0), (0, 0, 0.55 * height), 0.07)]
        for x, z in ((-0.6 * reach, height), (0.6 * reach, rng.uniform(0.7, 1) * height)):
            parts.append(rod((0, 0, 0.5 * height), (x, 0, z - 0.1), 0.06))
            parts.append(block((x, 0, z), (0.85 * shade, 0.85 * shade, 0.65 * shade), solid=outline))
        return parts
    bends = [(0, 0.0), (0, 0.75), (0.2, 1.0), (0.6, 1.08), (1, 0.98)] if style == "arc" else [(0, 0), (-0.2, 0.6), (1, 1)]
    path = [(0.0, reach * (0.5 - along), height * up) for along, up in bends]
    parts = [rod(path[number], path[number + 1], 0.07) for number in range(len(path) - 1)]
    parts.append(block((0, reach / 2, 0.05), (0.5, 0.5, 0.1), solid="cylinder"))
    return [*parts, block((0, -reach / 2, height - 0.3 * shade), (shade, shade, 0.7 * shade), solid=outline)]


def plant(rng: Random) -> list[Part]:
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


_FRAMES: list[Material] = ["main", "trim"]
_LEG_SOLIDS: list[Solid] = ["box", "cylinder"]

Builder = Callable[[Random], list[Part]]
SUPPORTS: dict[str, Builder] = {"chair": chair, "table": table, "sofa": sofa, "shelf": shelf}
DISTRACTORS: dict[str, Builder] = {"lamp": lamp, "plant": plant, "television": television}
