"""The demo can be run again, and replaces nothing that a user wrote."""

import pytest

import compbench
from compbench.benchmark.datasets.suites import SUITES


def test_the_demo_replaces_only_its_own_unedited_files(tmp_path, monkeypatch):
    monkeypatch.setattr("compbench.workflows.demo.DEMO_SCENES", 3)
    monkeypatch.setitem(SUITES, "core", compbench.Suite("core", ("mujoco-pixel",)))
    compbench.demo(tmp_path)
    made = compbench.demo(tmp_path)
    for path in (made.submissions[0], made.page):
        path.write_text("Mine")
        with pytest.raises(compbench.CompbenchError, match=f"{path.name} already exists"):
            compbench.demo(tmp_path)
        assert path.read_text() == "Mine"
        compbench.demo(tmp_path, overwrite=True)
