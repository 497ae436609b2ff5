"""This module renders `preview.png`, which shows an example of every cell of the grid."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from compbench.benchmark.datasets.images import (
    Image,
    Mask,
    as_uint8,
    decode_image,
    decode_regions,
    encode_png,
    highlight_region,
    region_mask,
)
from compbench.benchmark.datasets.pairs import describe_nuisance, photograph_credit
from compbench.benchmark.datasets.storage import IN_EDITED
from compbench.generators.recipes.recipe import Recipe
from compbench.generators.writing.staging import SceneRecord, StagedScene, StagingArea

TILE_PX = 192
GAP_PX = 6
HEADER_PX = 34
LINE_PX = 16
BOX_MARGIN_PX = 3
MAX_CREDIT_LENGTH = 300  # The card has the whole credit.
FONT_PX, SMALL_FONT_PX = 18, 12
TEXT_COLOUR, SUPPORT_COLOUR, DISTRACTOR_COLOUR = "#1b1f24", "#00e5ff", "#ff9100"


class Preview(NamedTuple):
    """The preview image, with the credits of the photographs in it."""

    png: bytes
    credits: list[str]
    """One line for each photograph that is shown."""


class _Tile(NamedTuple):
    image: Image
    caption: str = ""
    boxes: Mapping[str, Mask] = {}
    """The masks to draw a box around, by the box's colour."""


class _Row(NamedTuple):
    tiles: list[_Tile]
    credit: str

    @property
    def caption_px(self) -> int:
        return LINE_PX * any(tile.caption for tile in self.tiles)

    @property
    def height_px(self) -> int:
        return TILE_PX + self.caption_px + LINE_PX * bool(self.credit) + GAP_PX


def render_preview(staging: StagingArea, scenes: Sequence[SceneRecord]) -> Preview:
    """Render one row for each support, with a scene's source image, the support's region, and every edit."""
    grid = staging.recipe.grid
    rows = [_row(staging.read(scenes[n % len(scenes)]), n, staging.recipe) for n in range(len(grid.supports))]
    font, small_font = map(PIL.ImageFont.load_default, (FONT_PX, SMALL_FONT_PX))
    columns = ["source", "region", *grid.operations]
    margin = int(max(map(font.getlength, grid.supports))) + 4 * GAP_PX
    lefts = [margin + column * (TILE_PX + GAP_PX) for column in range(len(columns) + 1)]
    sheet = PIL.Image.new("RGB", (lefts.pop(), HEADER_PX + sum(row.height_px for row in rows)), "white")
    draw = PIL.ImageDraw.Draw(sheet)
    for left, name in zip(lefts, columns, strict=True):
        draw.text((left + TILE_PX / 2, HEADER_PX / 2), name, TEXT_COLOUR, font, anchor="mm")
    top = HEADER_PX
    for name, row in zip(grid.supports, rows, strict=True):
        draw.text((margin - 2 * GAP_PX, top + TILE_PX / 2), name, TEXT_COLOUR, font, anchor="rm")
        for left, tile in zip(lefts, row.tiles, strict=True):
            sheet.paste(_render_tile(tile), (left, top))
            draw.text((left, top + TILE_PX + 1), tile.caption, TEXT_COLOUR, small_font)
        draw.text((margin, top + TILE_PX + row.caption_px + 1), row.credit[:MAX_CREDIT_LENGTH], TEXT_COLOUR, small_font)
        top += row.height_px
    return Preview(encode_png(np.asarray(sheet)), list(dict.fromkeys(row.credit for row in rows if row.credit)))


def _row(scene: StagedScene, support: int, recipe: Recipe) -> _Row:
    source, regions = decode_image(bytes(scene.source)), decode_regions(bytes(scene.regions))
    tiles = [_Tile(source), _Tile(highlight_region(source, regions, support))]
    for pair in scene.pairs[support * len(recipe.operations) :][: len(recipe.operations)]:
        metadata = msgspec.json.decode(pair["json"], type=dict[str, Any])
        edited, boxes = decode_image(bytes(pair["edited.png"])), {}
        if recipe.distractor_edits or recipe.viewpoint_shift:  # The edit is then hard to find by eye.
            boxes[SUPPORT_COLOUR] = region_mask(decode_regions(bytes(pair["edited_regions.png"])), support)
        if recipe.distractor_edits:
            boxes[DISTRACTOR_COLOUR] = as_uint8(decode_regions(bytes(pair["distractor.png"])) & IN_EDITED)
        tiles.append(_Tile(edited, describe_nuisance(metadata) if boxes else "", boxes))
    credit = photograph_credit(metadata)
    if not credit and "file_name" in metadata:
        credit = f"{metadata['file_name']}, {metadata['license']}"
    return _Row(tiles, " ".join(credit.split()))


def _render_tile(tile: _Tile) -> PIL.Image.Image:
    picture = PIL.Image.fromarray(tile.image).resize((TILE_PX, TILE_PX), PIL.Image.Resampling.LANCZOS)
    for colour, mask in tile.boxes.items():
        left, top, width, height = np.array(cv2.boundingRect(mask)) * TILE_PX / len(mask)
        corners = left - BOX_MARGIN_PX, top - BOX_MARGIN_PX, left + width + BOX_MARGIN_PX, top + height + BOX_MARGIN_PX
        if width:
            PIL.ImageDraw.Draw(picture).rectangle(np.clip(corners, 0, TILE_PX - 1).tolist(), outline=colour)
    return picture
