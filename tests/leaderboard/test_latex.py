"""The LaTeX export compiles with only booktabs, and nothing runs off the page."""

import dataclasses
import re
import shutil
import subprocess

import msgspec
import pytest

import compbench
from compbench.leaderboard.exports.formats import to_latex
from compbench.leaderboard.ranking.boards import assign_ranks
from compbench.utils.files import digest
from helpers import noisy, predicted

NAMES = [
    "timm/vit_base_patch16_clip_224.openai layer 11 + so-opf-learned-cold",
    "W" * 200,
    r"[1] \input{secret} 5% & $_#^~ <a|b> *café*",
]
CORE = ("furniture", "furniture-binding", "furniture-viewpoint")


@pytest.fixture(scope="module")
def latex(dataset):
    """A suite with the long dataset names of `core`, and a board of 120 entries."""
    submissions = []
    for name in CORE:
        manifest = msgspec.structs.replace(dataset.manifest, name=name, fingerprint=digest(name))
        for number, method in enumerate(NAMES):
            about = {"encoder": method, "readout": "standard", "supervision": ["masks", "flat labels"][number % 2]}
            renamed = dataclasses.replace(dataset, manifest=manifest)
            submissions.append(predicted(renamed, noisy(0.5), method, about=about))
    ranking = compbench.rank(submissions)
    assert [suite.name for suite in ranking.suites] == ["core"]
    entries = [
        dataclasses.replace(entry, method=f"{entry.method[: 5 * n]}{n}", score=n / 50)
        for n in range(40)
        for entry in ranking.boards[0].ranked
    ]
    long = dataclasses.replace(ranking.boards[0], ranked=assign_ranks(entries))
    return to_latex(dataclasses.replace(ranking, boards=[long, *ranking.boards[1:]]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_the_tables_fit_the_page(size, latex, tmp_path):
    (tmp_path / "leaderboard.tex").write_text(latex, "utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}"
        r"\begin{document}\input{leaderboard}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert process.returncode == 0, process.stdout
    assert re.findall("Overfull.*|Float too large.*", process.stdout) == []
    assert "Seeds" in latex
    assert latex.count(r"\raggedright") == 120 + 3 * len(NAMES) + 2  # Two of the names rank as encoders too.
