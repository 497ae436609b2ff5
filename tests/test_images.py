import io

import numpy as np
import PIL.Image
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from compbench.benchmark.images import decode_image, decode_regions, encode_png

sides = st.integers(1, 40)


@given(arrays(np.uint8, st.tuples(sides, sides) | st.tuples(sides, sides, st.just(3))))
def test_pngs_are_lossless_for_opencv_and_for_pillow(array):
    png = encode_png(array)
    PIL.Image.open(io.BytesIO(png)).verify()
    assert np.array_equal(PIL.Image.open(io.BytesIO(png)), array)
    assert np.array_equal((decode_image if array.ndim == 3 else decode_regions)(png), array)
