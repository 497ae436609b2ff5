"""The PNG encoder is lossless and reproducible."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from compbench.benchmark.datasets.images import decode_image, decode_regions, encode_png

sides = st.integers(1, 40)


@given(arrays(np.uint8, st.tuples(sides, sides) | st.tuples(sides, sides, st.just(3))))
def test_pngs_are_lossless_for_opencv_and_for_pillow(array):
    png = encode_png(array)
    PIL.Image.open(io.BytesIO(png)).verify()
    assert np.array_equal(PIL.Image.open(io.BytesIO(png)), array)
    assert np.array_equal((decode_image if array.ndim == 3 else decode_regions)(png), array)


def test_the_bytes_do_not_depend_on_where_the_stack_is():
    """A compressor that hashes an address shows it in few images: those whose first bytes recur, and hash alike."""
    images = np.random.default_rng(0).integers(256, size=(60_000, 1, 64, 3), dtype=np.uint8).repeat(2, axis=1)
    images[:, 1, :, 0] += 1
    with ThreadPoolExecutor(1) as thread:
        elsewhere = thread.submit(list, map(encode_png, images)).result()
    assert sum(encode_png(image) != png for image, png in zip(images, elsewhere, strict=True)) == 0
