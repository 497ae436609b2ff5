"""`preview.png`: a labelled contact sheet of the grid."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from compbench.benchmark.images import Image, Regions, decode_image, decode_regions, encode_png
from compbench.generators.spool import SceneRecord, Spool

TILE_PX = 192
GAP_PX = 6
HEADER_PX = 34
FONT_PX = 18
INK = "#1b1f24"


def render_preview(spool: Spool, scenes: Sequence[SceneRecord]) -> bytes:
    """A row for each support, each on a scene of its own: the source, the region, and every edit."""
    grid = spool.recipe.grid
    font = PIL.ImageFont.load_default(FONT_PX)
    columns = ["source", "region", *grid.operations]
    margin = int(max(map(font.getlength, grid.supports))) + 4 * GAP_PX
    step = TILE_PX + GAP_PX
    sheet = PIL.Image.new("RGB", (margin + len(columns) * step, HEADER_PX + len(grid.supports) * step), "white")
    draw = PIL.ImageDraw.Draw(sheet)
    for column, name in enumerate(columns):
        draw.text((margin + column * step + TILE_PX / 2, HEADER_PX / 2), name, INK, font, anchor="mm")
    for support, name in enumerate(grid.supports):
        scene = spool.read(scenes[support % len(scenes)])
        source = decode_image(bytes(scene.source))
        edits = [pair["edited.png"] for pair in scene.pairs][support * len(grid.operations) :][: len(grid.operations)]
        tiles = [source, _spotlight(source, decode_regions(bytes(scene.regions)), support)]
        tiles += [decode_image(bytes(edit)) for edit in edits]
        top = HEADER_PX + support * step
        draw.text((margin - 2 * GAP_PX, top + TILE_PX / 2), name, INK, font, anchor="rm")
        for column, tile in enumerate(tiles):
            scaled = PIL.Image.fromarray(tile).resize((TILE_PX, TILE_PX), PIL.Image.Resampling.LANCZOS)
            sheet.paste(scaled, (margin + column * step, top))
    return encode_png(np.asarray(sheet))


def _spotlight(source: Image, regions: Regions, support: int) -> Image:
    """Lighter inside than anywhere outside, so that the region shows in dark photographs too."""
    dimmed = source.mean(axis=2, keepdims=True) * 0.25
    return np.where((regions == support + 1)[..., None], 128 + source // 2, dimmed).astype(np.uint8)
