import colorsys
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from compbench.generators.editing.edits import edit_pixels
from compbench.generators.operations import OPERATIONS, Rearrangement
from compbench.generators.operations.appearance import Blur, Darken, Desaturate, Hue, Invert, Pattern

images = arrays(np.uint8, (12, 12, 3))
regions = arrays(np.uint8, (12, 12), elements=st.integers(0, 1)).filter(np.any)
seeds = st.integers(0, 10**6)
ON_PIXELS = [name for name, kind in OPERATIONS.items() if not issubclass(kind, Rearrangement)]
EVERYWHERE = np.ones((12, 12), np.uint8)


@pytest.mark.parametrize("name", ON_PIXELS)
@given(images, regions, seeds)
def test_an_edit_leaves_its_input_and_the_outside_alone(name, image, region, seed):
    before = image.copy()
    edited = edit_pixels(image, region, OPERATIONS[name].draw(Random(seed), 224))
    assert np.array_equal(image, before)
    assert np.array_equal(edited[region == 0], image[region == 0])


@given(images, seeds)
def test_hue_turns_as_colorsys_does(image, seed):
    operation = Hue.draw(Random(seed), 224)
    assert 60 <= abs(operation.degrees) <= 120
    for before, after in zip(image.reshape(-1, 3), operation.apply(image, EVERYWHERE).reshape(-1, 3), strict=True):
        hue, saturation, value = colorsys.rgb_to_hsv(*before / 255)
        expected = colorsys.hsv_to_rgb((hue + operation.degrees / 360) % 1, saturation, value)
        assert np.abs(after - 255 * np.array(expected)).max() <= 0.51


def test_hue_turns_both_ways():
    assert {Hue.draw(Random(seed), 224).degrees > 0 for seed in range(20)} == {True, False}


@given(images)
def test_invert(image):
    assert (Invert().apply(image, EVERYWHERE).astype(int) + image == 255).all()


@given(st.integers(0, 255), seeds)
def test_stripes_show_on_any_grey(grey, seed):
    image = np.full((64, 64, 3), grey, np.uint8)
    striped = Pattern.draw(Random(seed), 224).apply(image, np.ones((64, 64), np.uint8)).astype(int)
    assert np.abs(striped - grey).mean() > 30
    assert striped.std() > 30


def test_stripes_have_their_recorded_angle_and_period():
    striped = Pattern(90, 16, 0.1).apply(np.zeros((64, 64, 3), np.uint8), np.ones((64, 64), np.uint8))[..., 0]
    assert np.ptp(striped, axis=1).max() <= 1
    assert np.abs(np.fft.rfft(striped[:, 0]))[1:].argmax() + 1 == 64 // 16


@given(images, images, regions)
def test_blur_takes_no_colour_from_outside(image, other, region):
    inside = region > 0
    mixed = np.where(inside[..., None], image, other)
    assert np.array_equal(edit_pixels(image, region, Blur(3))[inside], edit_pixels(mixed, region, Blur(3))[inside])
    plain = np.where(inside[..., None], np.uint8(77), other)
    assert (edit_pixels(plain, region, Blur(3))[inside] == 77).all()


@given(images, seeds)
def test_desaturate_and_darken_scale_one_channel_of_hsv(image, seed):
    for kind, channel in ((Desaturate, 1), (Darken, 2)):
        operation = kind.draw(Random(seed), 224)
        for before, after in zip(image[0], operation.apply(image, EVERYWHERE)[0], strict=True):
            hsv = list(colorsys.rgb_to_hsv(*before / 255))
            hsv[channel] *= 1 - operation.amount
            assert np.abs(after - 255 * np.array(colorsys.hsv_to_rgb(*hsv))).max() <= 0.51


@pytest.mark.parametrize("name", ON_PIXELS)
def test_a_weaker_edit_changes_less(name):
    image = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    full = OPERATIONS[name].draw(Random(0), 224)
    edits = full.weakened(0.1), full.weakened(0.4), full
    changes = [np.abs(edit.apply(image, EVERYWHERE) - image.astype(int)).mean() for edit in edits]
    assert 0 < changes[0] < changes[1] < changes[2]
