"""Scoring a model in the middle of its training."""

import contextlib
import copy
import gc
import random
import shutil
import tempfile

import numpy as np
import psutil
import pytest
import torch
from torch import nn

import compbench
from compbench.benchmark.datasets.suites import SUITES
from helpers import code_blocks, contents, train_briefly

MODEL, PLAIN_LOOP, CALLBACK = code_blocks("docs/how-to/training.md", "python")


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    train_briefly(monkeypatch, 20)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 16, 16, stride=16), nn.BatchNorm2d(16), nn.Dropout(0.5))


@pytest.fixture
def project(built, tmp_path, monkeypatch):
    """A working folder, which also holds the cache and the temporary files, with a tiny stand-in for `core-lite`."""
    shutil.copytree(built("shapes3d").folder, tmp_path / "data/shapes3d")
    monkeypatch.setitem(SUITES, "core-lite", compbench.Suite("core-lite", ("shapes3d",), "so-opf", seeds=1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def predictions(dataset, model):
    fits = compbench.run(dataset, model, seeds=1).fits
    return [np.take(slots.names, slots.codes).tolist() for fit in fits for slots in (fit.support, fit.operation)]


def ambient_state(model):
    return (
        [module.training for module in model.modules()],
        {name: (value.dtype, value.tolist()) for name, value in model.state_dict().items()},
        [(parameter.requires_grad, parameter.grad) for parameter in model.parameters()],
        (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),  # noqa: NPY002
        (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")),
        (torch.get_num_threads(), torch.get_default_dtype(), torch.get_float32_matmul_precision()),
    )


def test_the_callers_torch_state_neither_affects_a_run_nor_is_changed_by_it(built, model):
    dataset = built("shapes3d")
    expected = predictions(dataset, copy.deepcopy(model).eval())
    model[0].eval()
    for context in (contextlib.nullcontext(), torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
        with context:
            before = ambient_state(model)
            assert predictions(dataset, model) == expected
            assert ambient_state(model) == before


def test_a_bfloat16_model_scores_as_its_float32_copy(built, model):
    model.bfloat16()
    before = ambient_state(model)
    assert predictions(built("shapes3d"), model) == predictions(built("shapes3d"), copy.deepcopy(model).float())
    assert ambient_state(model) == before


def test_a_run_closes_its_temporary_file_without_waiting_for_the_garbage_collector(built, model):
    dataset = built("shapes3d")
    predictions(dataset, model)
    gc.collect()
    gc.disable()
    try:
        before = psutil.Process().num_fds()
        predictions(dataset, model)
        assert psutil.Process().num_fds() == before
    finally:
        gc.enable()


def test_the_plain_loop_trains_as_it_would_without_the_checks_and_leaves_no_file(project, capsys):
    def trained(loop):
        torch.manual_seed(0)
        exec(MODEL + loop, names := {})
        return [value.tolist() for value in names["model"].state_dict().values()]

    before = contents(project)
    assert trained(PLAIN_LOOP) == trained(PLAIN_LOOP.replace("EVERY = 2", "EVERY = 99"))
    scores = dict(line.split() for line in capsys.readouterr().out.splitlines())
    assert list(scores) == ["2", "4"]
    assert scores["2"] != scores["4"]
    assert contents(project) == before


@pytest.mark.filterwarnings("ignore:::lightning")
def test_the_lightning_callback_logs_the_score_and_leaves_no_file(project):
    before = contents(project)
    exec(MODEL + CALLBACK, names := {})
    expected = compbench.score(compbench.run("core-lite", names["model"])).score
    assert names["trainer"].callback_metrics["core-lite"].item() == pytest.approx(expected)
    assert contents(project) == before
