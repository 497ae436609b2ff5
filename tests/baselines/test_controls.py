"""The controls with no encoder."""

import cv2
import numpy as np
import pytest

import compbench
from compbench.baselines.controls import CONTROLS
from compbench.baselines.controls.changes import find_changes
from helpers import cli, error_of


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_names_held_out_cells_where_pixels_give_them_away(name, dataset):
    (submission,) = compbench.run_controls(dataset, name, seeds=1, workers=1).submissions
    result = compbench.score(submission)
    assert result.seen > 0.8
    assert result.injective > 0.4
    assert result.about["control"] is True


@pytest.mark.parametrize("shifted", [False, True])
def test_the_change_is_found_with_or_without_a_new_viewpoint_and_light(shifted, built):
    source = cv2.resize(built("furniture", size=96).pairs("train")[0].source, (224, 224))
    edited = cv2.circle(source.copy(), (120, 100), 16, (255, 0, 255), -1)
    if shifted:
        warp = cv2.getRotationMatrix2D((100, 120), 5, 1.05)
        edited = (cv2.warpAffine(edited, warp, (224, 224), borderMode=cv2.BORDER_REFLECT) * (0.9, 0.8, 0.7)).astype(
            np.uint8
        )
    rows, columns = np.nonzero(find_changes(source, edited).blobs[0])
    assert (columns.mean(), rows.mean()) == pytest.approx((120, 100), abs=4)


def test_identical_images_still_give_a_blob():
    image = np.zeros((64, 64, 3), np.uint8)
    assert len(find_changes(image, image).blobs) == 1


def test_the_command_saves_its_entry_and_does_not_redo_it(built, tmp_path):
    command = "control", built("shapes3d", scenes=7).folder, "--name", "pixel-difference", "--seeds", 1, "--workers", 1
    first, second = (cli(*command, cwd=tmp_path) for _ in range(2))
    assert "pixel-difference" in first.stdout, first.stderr
    assert [path.name for path in tmp_path.glob("submissions/shapes3d/*")] == ["pixel-difference.json"]
    assert ("training" in first.stderr, "training" in second.stderr, second.stdout) == (True, False, first.stdout)
    assert "Did you mean 'scratch-cnn'" in error_of(cli("control", "core", "--name", "scratch", cwd=tmp_path))
    assert not (tmp_path / "data").exists()


def test_a_linear_model_solves_plain_rooms_only_with_a_classifier_for_each_axis(built):
    factored, flat, guess = map(compbench.score, compbench.simple_baselines(built("mujoco", scenes=100)))
    assert factored.score > 0.7
    assert (flat.injective, flat.seen > 0.7) == (0, True)
    assert guess.seen < 0.2
