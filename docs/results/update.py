"""Regenerate the tables of results in the docs and the README from the stored submissions.

    compbench generate core core-lite mujoco mujoco-objects
    python docs/results/update.py

A page marks the place of a table with `<!-- table: NAME -->` and `<!-- end -->`, where NAME is a method of `Tables`.
"""

import re
from pathlib import Path

import pandas
import typer
from scipy.stats import spearmanr

import compbench
from compbench.benchmark.scoring.estimates import difference
from compbench.leaderboard.exports.tables import Table, dataset_tables, encoder_table
from compbench.leaderboard.ranking.boards import Board, SuiteBoard
from compbench.leaderboard.ranking.entries import BaseEntry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "docs/results/results.md"]
STUDIES = ROOT / "leaderboard/studies"
MARKED_TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

DINOV2 = "facebook/dinov2-small"
SUPERVISED_VIT = "google/vit-base-patch16-224"
CONTRASTS = [
    ("size", "facebook/dinov2-base", DINOV2),
    ("size", "microsoft/resnet-50", "timm/resnet18.a1_in1k"),
    ("registers", "facebook/dinov2-with-registers-small", DINOV2),
    ("DINOv2 or DINO", DINOV2, "timm/vit_small_patch16_224.dino"),
    ("self-distillation", "facebook/dinov2-base", SUPERVISED_VIT),
    ("masked autoencoding", "facebook/vit-mae-base", SUPERVISED_VIT),
    ("image–text", "open_clip/ViT-B-16.openai", SUPERVISED_VIT),
    ("image–text", "google/siglip2-base-patch16-224", SUPERVISED_VIT),
]


def markdown(header: list[str], rows: list[list[str]], align: str = "<") -> str:
    """Lay out a table. `align` has a "<" or ">" for the first columns, and the others are aligned right."""
    rule = ["---" if side == "<" else "--:" for side in align.ljust(len(header), ">")]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def as_published(table: Table, n_rows: int | None = None) -> str:
    """Lay out the first rows of one of the leaderboard's own tables."""
    header, *rows = table.text_rows()
    return markdown(header, rows[:n_rows], table.align)


def with_margin(value: float, low: float, high: float, sign: str = "") -> str:
    """Format an estimate as the leaderboard does, with the longer side of its interval."""
    return f"{value:{sign}z.3f} ± {max(value - low, high - value):.3f}".replace("-", "−")


def score(entry: BaseEntry) -> str:
    """Format an entry's score."""
    return with_margin(entry.score, *entry.interval)


def gap(first: BaseEntry, second: BaseEntry) -> str:
    """Format the difference of two scores, paired by scene as in `compbench compare`, in bold if it is significant."""
    estimate = difference(first.bootstrap, second.bootstrap)
    text = with_margin(estimate.value, *estimate.interval, sign="+")
    return text if estimate.interval[0] <= 0 <= estimate.interval[1] else f"**{text}**"


def stored(table: pandas.DataFrame, metric: str = "score") -> pandas.Series:
    """Format one metric of each row of a study's table."""
    return table.apply(lambda row: with_margin(row[metric], row[f"{metric}_low"], row[f"{metric}_high"]), axis=1)


class Tables:
    """The tables, as Markdown."""

    def __init__(self, data: Path) -> None:
        """Score the stored submissions against the datasets in `data`."""
        self.leaderboard = compbench.rank(ROOT / "leaderboard/submissions", data)
        self.layer_study = compbench.rank(STUDIES / "layers", data)
        self.core, self.lite = self._suite(self.leaderboard, "core"), self._suite(self.leaderboard, "core-lite")
        self.datasets = [board.dataset.name for board in self.core.boards]
        self.by_encoder = {entry.encoder: entry for entry in self.core.encoders}

    def ranking(self) -> str:
        """Rank the encoders on core, with the controls below them."""
        return as_published(encoder_table(self.core))

    def headline(self) -> str:
        """Rank the encoders on core, with only the best control."""
        return as_published(encoder_table(self.core), len(self.core.encoders) + 1)

    def spread(self) -> str:
        """Give the best and the worst encoder's score, and the best control's, on core and each of its datasets."""
        rows = []
        for name, board in (("core", self.core), *zip(self.datasets, self.core.boards, strict=True)):
            methods = {entry.method for entry in self.core.encoders}
            best, *_, worst = (entry.score for entry in board.ranked if entry.method in methods)
            control = next(entry.score for entry in board.ranked if entry.is_control)
            rows.append([name, *(f"{value:.3f}" for value in (best, worst, best - worst, control))])
        return markdown(["", "Best encoder", "Worst encoder", "Spread", "Best control"], rows)

    def contrasts(self) -> str:
        """Subtract the scores of encoders that differ mainly in one respect."""
        rows = [
            [what, f"{first} − {second}", gap(self.by_encoder[first], self.by_encoder[second])]
            for what, first, second in CONTRASTS
        ]
        return markdown(["Difference", "Encoders", "On core"], rows, "<<")

    def costs(self) -> str:
        """Give what binding and viewpoint cost each encoder, and the best control."""
        rows = []
        for entry in (*self.core.encoders, self.core.controls[0]):
            plain, binding, viewpoint = entry.entries
            rows.append(
                [entry.encoder if not entry.is_control else entry.method, gap(binding, plain), gap(viewpoint, plain)]
            )
        return markdown(["Encoder", "Binding − furniture", "Viewpoint − furniture"], rows)

    def lite_against_core(self) -> str:
        """Set each encoder's score on core-lite beside its score on core."""
        lite = {entry.encoder: entry for entry in self.lite.encoders}
        pairs = [(entry, lite[entry.encoder]) for entry in self.core.encoders if entry.encoder in lite]
        rows = [[str(full.encoder), score(full), str(full.rank), score(part), str(part.rank)] for full, part in pairs]
        correlation = spearmanr([(full.score, part.score) for full, part in pairs]).statistic
        table = markdown(["Encoder", "core", "Rank", "core-lite", "Rank"], rows)
        return f"{table}\n\nSpearman's rank correlation over these {len(rows)} encoders is {correlation:.2f}."

    def second_seed(self) -> str:
        """Set the scores on rooms of another seed beside those on core."""
        study = pandas.read_csv(STUDIES / "second-seed.csv").set_index("encoder")
        rows = [
            [name, score(entry), stored(study)[name]] for name, entry in self.by_encoder.items() if name in study.index
        ]
        return markdown(["Encoder", "Seed 0 (core)", "Seed 1"], rows)

    def controls(self) -> str:
        """Give each control's score on core and on core-lite."""
        lite = {entry.method: entry for entry in self.lite.controls}
        rows = [
            [entry.method, score(entry), score(lite[entry.method]) if entry.method in lite else "-"]
            for entry in self.core.controls
        ]
        return markdown(["Control", "core", "core-lite"], rows)

    def ablations(self) -> str:
        """Give what DINOv2-small loses without each part of the standard readout."""
        full = self.by_encoder[DINOV2]
        rows = [
            [str(entry.readout), gap(entry, full), *map(gap, entry.entries, full.entries, strict=True)]
            for entry in self.core.ranked
            if str(entry.readout).startswith("standard-")
        ]
        return markdown(["Readout", "core", *self.datasets], rows)

    def last_layer(self) -> str:
        """Give what DINOv2-small loses or gains on core if its last layer is read."""
        usual = self.by_encoder[DINOV2]
        last = next(entry for entry in self.core.ranked if entry.encoder == DINOV2 and entry.layer == 12)
        row = ["Layer 12 − layer 8", gap(last, usual), *map(gap, last.entries, usual.entries, strict=True)]
        return markdown(["", "core", *self.datasets], [row])

    def layers(self) -> str:
        """Give the scores of DINOv2-small's layers on core-lite."""
        entries = sorted(self._suite(self.layer_study, "core-lite").ranked, key=lambda entry: entry.layer or 0)
        scores = [f"{entry.score:.2f}" for entry in entries]
        return markdown(["Layer", *(str(entry.layer) for entry in entries)], [["Score", *scores]])

    def photographs(self) -> str:
        """Give the scores on the sample of COCO, with and without a viewpoint shift."""
        study = pandas.read_csv(STUDIES / "photographs.csv")
        table = study.assign(text=stored(study)).pivot(index="method", columns="dataset", values="text")
        order = study[study.dataset == "coco-viewpoint"].method
        return markdown(["Method", *table.columns], [[method, *table.loc[method]] for method in order])

    def vision_language_models(self) -> str:
        """Rank the zero-shot answers on core-lite."""
        return as_published(dataset_tables(self._board("furniture-lite", "zero-shot"))[0])

    def mujoco(self) -> str:
        """Rank all the entries on mujoco."""
        return as_published(dataset_tables(self._board("mujoco"))[0])

    def mujoco_objects(self) -> str:
        """Rank all the entries on mujoco-objects."""
        return as_published(dataset_tables(self._board("mujoco-objects"))[0])

    def fill_in(self, page: str) -> str:
        """Return the text of a page with its marked tables up to date."""
        return MARKED_TABLE.sub(lambda found: f"{found[1]}\n{getattr(self, found[2])()}\n\n{found[3]}", page)

    def _board(self, dataset: str, kind: str = "trained") -> Board:
        return next(board for board in self.leaderboard.boards if (board.dataset.name, board.kind) == (dataset, kind))

    @staticmethod
    def _suite(leaderboard: compbench.Leaderboard, name: str) -> SuiteBoard:
        return next(board for board in leaderboard.suites if (board.suite.name, board.kind) == (name, "trained"))


def main(data: Path = Path("data")) -> None:
    """Rewrite the tables, and the plot of the layers."""
    tables = Tables(data)
    for page in PAGES:
        page.write_text(tables.fill_in(page.read_text("utf-8")), "utf-8")
    tables.layer_study.plot_layers().savefig(ROOT / "docs/images/layers.png", dpi=110)


if __name__ == "__main__":
    typer.run(main)
