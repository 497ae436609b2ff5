"""This module describes and generates furnished rooms, independently of their renderer. Lengths are in metres.

Every object has two positions, two sizes, two poses and two colours. A room starts from one of each, chosen by a fair
coin, and an edit switches to the other. So an edited room is distributed exactly as a source room is, and neither image
says anything about the label by itself.
"""

import math
from random import Random

import msgspec
import numpy as np

from compbench.generators.operations import Hue, Move, Operation, Resize, Turn
from compbench.generators.seeding import between, pick
from compbench.generators.sources.mujoco.furniture import placement
from compbench.generators.sources.mujoco.furniture.categories import DISTRACTORS, SUPPORTS
from compbench.generators.sources.mujoco.furniture.textures import FINISHES, FLOORS, RUGS, WALLS
from compbench.generators.sources.mujoco.room import Camera, Colour, Light, Viewpoint, hsv_colour

DISTRACTORS_PER_ROOM = 2
TURN_DEG = (66, 100)
MAX_SKEW_DEG = 22  # The largest angle between the camera and the middle of an object's two poses.
MIN_HUE_TURN_DEG = 75
MIN_COLOUR_DISTANCE = 55  # In 8-bit RGB, between the floor and either colour of an object.
SHIFT_TRIES = 60

# Common in furniture: reds, browns and mustard, a few greens, teals and blues, plum and burgundy.
_HUES_DEG = (2, 14, 26, 36, 46, 80, 140, 165, 185, 200, 212, 225, 320, 345)
# Oak, walnut, birch, white paint, steel and charcoal.
_TRIMS: tuple[Colour, ...] = (
    (190, 145, 95),
    (105, 72, 50),
    (222, 196, 150),
    (235, 232, 225),
    (165, 168, 172),
    (62, 62, 66),
)

FloatPair = tuple[float, float]


class Piece(msgspec.Struct, frozen=True):
    """One object. In each pair of values, the first is for the source image and the second is for after an edit."""

    category: str
    shape_seed: int
    places: tuple[FloatPair, FloatPair]
    sizes: FloatPair
    yaws_deg: FloatPair
    hues_deg: FloatPair
    saturation: float
    value: float
    finish: str
    trim: Colour
    accent: Colour

    @property
    def colour(self) -> Colour:
        """The object's main colour in the source image."""
        return _rgb(self.hues_deg[0], self.saturation, self.value)

    @property
    def operations(self) -> dict[str, Operation]:
        """The edits that switch the object to its second colour, size, position and pose, by name."""
        x, y = np.subtract(self.places[1], self.places[0]).tolist()
        return {
            "recolour": Hue(_hue_difference(*self.hues_deg)),
            "resize": Resize(round(self.sizes[1] / self.sizes[0], 4)),
            "move": Move(round(math.hypot(x, y), 4), round(math.degrees(math.atan2(y, x)) % 360, 2)),
            "turn": Turn(round(self.yaws_deg[1] - self.yaws_deg[0], 1)),
        }


class Surface(msgspec.Struct, frozen=True):
    """The texture and tint of the floor or the walls."""

    texture: str
    colour: Colour
    repeat_metres: float


class Rug(msgspec.Struct, frozen=True):
    """The patterned rug in the middle of the room."""

    centre: FloatPair
    half_size: FloatPair
    yaw_deg: float
    pattern: str
    pattern_seed: int
    colours: tuple[Colour, ...]


class Hanging(msgspec.Struct, frozen=True):
    """A picture or a window on the back wall."""

    x: float
    width: float
    height: float
    colour: Colour


class TintedViewpoint(Viewpoint, frozen=True):
    """A camera and a light that has a colour."""

    warmth: float
    """The light's colour, from −1 for bluish to 1 for yellowish."""


class FurnishedRoom(msgspec.Struct, frozen=True):
    """The complete description of a furnished room."""

    walls: tuple[float, float, float]
    """The x of the left and the right wall, and the y of the back wall."""
    floor: Surface
    wall: Surface
    rug: Rug
    hangings: tuple[Hanging, ...]
    pieces: dict[str, Piece]
    viewpoint: TintedViewpoint

    @property
    def places(self) -> placement.Places:
        """The two positions of every object."""
        return np.array([piece.places for piece in self.pieces.values()])


def draw_room(rng: Random) -> FurnishedRoom:
    """Draw a room. Only an object's shape depends on its category."""
    places = None
    while places is None:
        walls = -between(rng, 2.6, 3.4), between(rng, 2.6, 3.4), between(rng, 3.0, 3.4)
        camera = Camera(between(rng, -18, 18), between(rng, 24, 38), between(rng, 10.8, 11.3), 21, (0, 0, 0.3))
        places = placement.place_objects(rng, len(SUPPORTS) + DISTRACTORS_PER_ROOM, camera, walls)
    floor, wall = _draw_floor(rng), _draw_wall(rng)
    categories = [*SUPPORTS, *sorted(DISTRACTORS, key=lambda _: rng.random())[:DISTRACTORS_PER_ROOM]]
    shuffled = sorted(places.tolist(), key=lambda _: rng.random())
    pieces = {
        category: _draw_piece(rng, category, own, camera, floor.colour)
        for category, own in zip(categories, shuffled, strict=True)
    }
    hangings = tuple(
        Hanging(between(rng, x - 0.3, x + 0.3), between(rng, 0.6, 1.3), between(rng, 0.6, 1.2), _draw_pale(rng, 0.5))
        for x in (-2.0, 0.0, 2.0)
        if rng.random() < 0.6
    )
    return FurnishedRoom(walls, floor, wall, _draw_rug(rng), hangings, pieces, _draw_lighting(rng, camera))


def draw_shift(rng: Random, room: FurnishedRoom) -> TintedViewpoint:
    """Draw another camera and light, from which every state of every object is still in view."""
    camera = room.viewpoint.camera
    tried: list[tuple[float, int, Camera]] = []
    for _ in range(SHIFT_TRIES):
        shifted = Camera(
            round(camera.azimuth_deg + pick(rng, (-1, 1)) * rng.uniform(9, 18), 3),
            round(camera.elevation_deg + rng.uniform(-3, 7), 3),
            round(camera.distance * rng.uniform(1.0, 1.12), 3),
            camera.fov_deg,
            (between(rng, -0.25, 0.25), between(rng, -0.3, 0.3), camera.target[2]),
        )
        tried.append((round(placement.view_penalty(room.places, shifted), 6), len(tried), shifted))
        if tried[-1][0] <= placement.SHIFT_TOLERANCE:
            break
    return _draw_lighting(rng, min(tried)[2])


def _draw_piece(rng: Random, category: str, places: list[list[float]], camera: Camera, floor: Colour) -> Piece:
    def either_way(first: float, second: float) -> FloatPair:
        return pick(rng, [(first, second), (second, first)])

    x, y = np.mean(places, axis=0) - camera.position[:2]
    facing, turn = math.degrees(math.atan2(-x, y)) + rng.uniform(-MAX_SKEW_DEG, MAX_SKEW_DEG), rng.uniform(*TURN_DEG)
    first, second = pick(rng, [places, places[::-1]])
    while True:
        hues = round(pick(rng, _HUES_DEG) + rng.uniform(-6, 6), 1), round(pick(rng, _HUES_DEG) + rng.uniform(-6, 6), 1)
        saturation, value = between(rng, 0.4, 0.62), between(rng, 0.55, 0.85)
        contrast = min(math.dist(_rgb(hue, saturation, value), floor) for hue in hues)
        if abs(_hue_difference(*hues)) >= MIN_HUE_TURN_DEG and contrast >= MIN_COLOUR_DISTANCE:
            break
    return Piece(
        category,
        int(rng.random() * 2**48),
        ((first[0], first[1]), (second[0], second[1])),
        either_way(between(rng, *placement.SMALL), between(rng, *placement.LARGE)),
        either_way(round(facing - turn / 2, 1), round(facing + turn / 2, 1)),
        hues,
        saturation,
        value,
        pick(rng, list(FINISHES)),
        pick(rng, _TRIMS),
        _rgb(pick(rng, _HUES_DEG), rng.uniform(0.1, 0.7), rng.uniform(0.6, 0.95)),
    )


def _hue_difference(first_deg: float, second_deg: float) -> float:
    """Return the signed angle from one hue to another, the shorter way round."""
    return round((second_deg - first_deg + 180) % 360 - 180, 1)


def _draw_floor(rng: Random) -> Surface:
    texture = pick(rng, list(FLOORS))
    if texture in ("planks", "parquet"):
        colour = _rgb(rng.uniform(24, 38), rng.uniform(0.25, 0.45), rng.uniform(0.65, 0.95))
    else:
        colour = _draw_pale(rng, 0.1)
    return Surface(texture, colour, between(rng, 1.8, 2.8))


def _draw_rug(rng: Random) -> Rug:
    """Draw a rug that lies under most of the objects, and is lighter than they are so that they stand out."""
    colours = (_rgb(pick(rng, _HUES_DEG), rng.uniform(0.1, 0.4), rng.uniform(0.66, 0.86)) for _ in range(3))
    return Rug(
        (between(rng, -0.3, 0.3), between(rng, -0.5, 0.1)),
        (between(rng, 1.6, 2.1), between(rng, 2.0, 2.5)),
        between(rng, -10, 10),
        pick(rng, list(RUGS)),
        int(rng.random() * 2**48),
        tuple(colours),
    )


def _draw_wall(rng: Random) -> Surface:
    return Surface(pick(rng, list(WALLS)), _draw_pale(rng, 0.2), between(rng, 1.8, 2.8))


def _draw_pale(rng: Random, max_saturation: float) -> Colour:
    return _rgb(pick(rng, _HUES_DEG), rng.uniform(0.03, max_saturation), rng.uniform(0.75, 0.97))


def _draw_lighting(rng: Random, camera: Camera) -> TintedViewpoint:
    azimuth = round(camera.azimuth_deg + rng.uniform(-65, 65), 3)
    light = Light(azimuth, between(rng, 45, 68), between(rng, 0.34, 0.52))
    return TintedViewpoint(camera, light, between(rng, -1, 1))


def _rgb(hue_deg: float, saturation: float, value: float) -> Colour:
    return hsv_colour(hue_deg / 360 % 1, saturation, value)
