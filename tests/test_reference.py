"""The committed submissions, against the figures that the README and the docs publish."""

import shutil

import compbench
from helpers import ROOT


def test_the_reference_entries_rescore_to_the_readmes_figures(tmp_path):
    """On freshly generated default datasets, which also shows that their fingerprints are stable."""
    entries = ROOT / "leaderboard/submissions"
    assert sum(path.stat().st_size for path in entries.rglob("*")) < 10e6
    assert compbench.generate("mujoco", tmp_path / "data").manifest.left_out == {}
    # No room is left out for its pixels, which could differ between GL drivers.
    assert all(
        "no room for" in why for why in compbench.generate("mujoco-objects", tmp_path / "data").manifest.left_out
    )
    ranking = compbench.rank(entries, tmp_path / "data")
    shutil.rmtree(tmp_path / "data")
    assert [board.incomplete for board in ranking.boards] == [[], []]
    compbench.write_site(ranking, tmp_path)
    _, _, rooms, objects = (tmp_path / "leaderboard.md").read_text("utf-8").split("## ")
    for table, page in ((rooms, "README.md"), (objects, "docs/experiments.md")):
        assert "\n".join(table.splitlines()[2:9]) in (ROOT / page).read_text("utf-8")
