"""The committed submissions, against the figures that the README and the docs publish."""

import shutil

import compbench
from compbench.leaderboard.exports.formats import to_markdown
from helpers import ROOT

PUBLISHED = {
    "core: encoders with the standard readout": ("README.md", None),
    "core: all methods": ("docs/reference/core.md", None),
    "mujoco": ("docs/results/results.md", 5),
    "mujoco-objects": ("docs/results/results.md", 5),
}


def test_the_reference_entries_rescore_to_the_published_figures(tmp_path):
    """On freshly generated default datasets, which also shows that their fingerprints are stable."""
    entries = ROOT / "leaderboard/submissions"
    assert sum(path.stat().st_size for path in entries.rglob("*")) < 10e6
    for folder in (path for path in entries.iterdir() if path.is_dir()):
        # No room is left out for its pixels, which could differ between GL drivers.
        left_out = compbench.generate(folder.name, tmp_path / "data").manifest.left_out
        assert all(folder.name == "mujoco-objects" and "no room for" in why for why in left_out)
    ranking = compbench.rank(entries, tmp_path / "data")
    shutil.rmtree(tmp_path / "data")
    assert not any(board.incomplete for board in ranking.boards)
    sections = [section.splitlines() for section in to_markdown(ranking).split("## ")[1:]]
    tables = {title.split(" (")[0]: [line for line in lines if line.startswith("|")] for title, *lines in sections}
    for title, (page, rows) in PUBLISHED.items():
        assert "\n".join(tables[title][: rows and 2 + rows]) in (ROOT / page).read_text("utf-8")
