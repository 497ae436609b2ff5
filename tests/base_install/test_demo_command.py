"""The README's first command. tox runs it where torch is not installed."""

import json

import compbench
from helpers import cli


def test_the_demo_does_the_whole_job(tmp_path):
    process = cli("demo", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    site = json.loads((tmp_path / "compbench-demo/site/leaderboard.json").read_text())
    boards = {board["dataset"]: {each["method"]: each for each in board["ranked"]} for board in site["boards"]}
    assert tuple(boards) == compbench.load_suite("core").datasets
    assert [suite["suite"] for suite in site["suites"]] == ["core"]
    assert boards["furniture"]["pixel-difference"]["score"] > 0.3
    assert boards["furniture"]["pixel-difference"]["rank"] == 1
    for entries in boards.values():
        assert entries.keys() == {"pixel-difference", "pixels-factored", "pixels-flat", "random-guess"}
        assert entries["random-guess"]["seen"] < 0.2
    assert "compbench-demo/site/index.html" in process.stdout
