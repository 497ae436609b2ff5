"""The stored submissions, against the tables that the README and the docs publish."""

import runpy
import shutil

import compbench
from helpers import ROOT


def test_the_stored_submissions_rescore_to_the_published_tables(tmp_path):
    """The datasets are generated afresh, which also shows that their fingerprints are stable."""
    assert sum(path.stat().st_size for path in ROOT.glob("leaderboard/**/*.json.gz")) < 10e6
    for folder in (path for path in (ROOT / "leaderboard/submissions").iterdir() if path.is_dir()):
        # No room is left out for its pixels, which could differ between GL drivers.
        left_out = compbench.generate(folder.name, tmp_path / "data").manifest.left_out
        assert all(folder.name == "mujoco-objects" and "no room for" in why for why in left_out)
    update = runpy.run_path(ROOT / "docs/results/update.py")
    tables = update["Tables"](tmp_path / "data")
    assert not any(board.incomplete for board in tables.leaderboard.boards)
    for page in update["PAGES"]:
        published = page.read_text("utf-8")
        assert update["MARKED_TABLE"].search(published)
        assert tables.fill_in(published) == published, "run docs/results/update.py"
    shutil.rmtree(tmp_path / "data")
