"""Submissions as people save them: the same score, or a message that names the cause."""

import gzip
import io
import json
import resource
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch

import compbench
from helpers import cli, error_of, noisy, predicted


@pytest.fixture(scope="module")
def clean(dataset):
    return predicted(dataset, noisy(0.7), "preds", seeds=(0, 1))


@pytest.fixture
def document(clean, tmp_path):
    return json.loads(clean.save(tmp_path / "clean.json").read_text())


@pytest.fixture
def table(document):
    return pd.concat([pd.DataFrame({"id": document["ids"], **fit}) for fit in document["fits"]], ignore_index=True)


@pytest.fixture
def score(dataset, tmp_path):
    def score_content(content, name="preds.txt", **options):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return compbench.score(compbench.load_submission(tmp_path / name, dataset.folder.parent, **options))

    return score_content


def with_savetxt(table, delimiter):
    np.savetxt(text := io.StringIO(), table.to_numpy(), "%s", delimiter, header=delimiter.join(table.columns))
    return text.getvalue()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def as_floats(table):
    return table.astype({"seed": float, "support": float, "operation": float})


TABLES = {
    "pandas": lambda t: t.to_csv(),
    "shuffled rows and columns": lambda t: t.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
    "Excel": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n") + ",,,,\r\n,,,,\r\n",
    "European Excel": lambda t: "sep=;\n" + as_floats(t).to_csv(index=False, sep=";", decimal=","),
    "old Mac line endings": lambda t: t.to_csv(index=False, lineterminator="\r"),
    "joined end to end": lambda t: t[:500].to_csv(index=False) + t[500:].to_csv(index=False),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "all quoted": lambda t: t.to_csv(index=False, quoting=1),
    "spaces after commas": lambda t: t.to_csv(index=False).replace(",", ", "),
    "capitals": lambda t: t.to_csv(index=False).upper().replace("HELD_OUT", "Held Out"),
    "a title and empty rows": lambda t: "My results, run 3\n\n" + t.to_csv(index=False).replace("\n", "\n\n"),
    "a title in brackets": lambda t: "[run 3] results\n" + t.to_csv(index=False),
    "an extra column": lambda t: t.assign(note='a "quoted", note').to_csv(index=False),
    "the id as __key__": lambda t: t.rename(columns={"id": "__key__"}).to_csv(index=False),
    "numpy with commas": lambda t: with_savetxt(t, ","),
    "numpy with spaces": lambda t: with_savetxt(t, " "),
    "exponents": lambda t: as_floats(t).to_csv(index=False, float_format="%.18e"),
    "named slots": lambda t: t.assign(
        support=[["Floor", " floor"][n % 2] if s == 0 else s for n, s in enumerate(t.support)]
    ).to_csv(),
    "slots in two Unicode forms": lambda t: t.assign(
        support=[["Caf\u00e9", "cafe\u0301"][n % 2] if s == 0 else s for n, s in enumerate(t.support)]
    ).to_csv(),
    "zipped": lambda t: zipped({"preds.csv": t.to_csv()}),
    "zipped on macOS": lambda t: zipped({"run/": "", "run/p.csv": t.to_csv(), "__MACOSX/run/._p.csv": "\0"}),
    "gzipped and zipped": lambda t: zipped({"preds.csv.gz": gzip.compress(t.to_csv().encode())}),
    "JSON Lines": lambda t: as_floats(t).to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "JSON Lines with logits": lambda t: t.assign(logits=[[0.1, 0.9]] * len(t)).to_json(orient="records", lines=True),
    "JSON records": lambda t: t.to_json(orient="records", indent=1),
    "gzip": lambda t: gzip.compress(t.to_csv().encode()),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_scores_as_the_clean_file_does(form, table, score, clean):
    assert score(TABLES[form](table)) == compbench.score(clean)


def test_a_document_scores_the_same_however_it_is_spelled(document, score, clean):
    for fit in document["fits"]:
        fit["support"] = [[slot, float(slot), str(slot), f" {slot}.0"][n % 4] for n, slot in enumerate(fit["support"])]
        fit["held_out"] = fit["held_out"].title()
    document["fits"].reverse()
    document["format"] = 1.0
    content = gzip.compress(json.dumps(document, indent=2, sort_keys=True).encode("utf-8-sig"))
    assert score(content, "other.json.gz") == compbench.score(clean)


def test_a_table_takes_its_dataset_and_method_from_options_and_needs_no_seed(table, score):
    result = score(table[table.seed == 0].drop(columns="seed").to_csv(), dataset="shapes3d", method="mine")
    assert (result.method, result.complete, result.seeds["wall-hue"]) == ("mine", True, [0])


def set_slot(value):
    return lambda document: document["fits"][2]["operation"].__setitem__(7, value)


def drop_last_pair(document):
    for values in (document["ids"], *(fit[axis] for fit in document["fits"] for axis in ("support", "operation"))):
        values.pop()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (drop_last_pair, "1 of 135 test ids are missing, such as 'p"),
        (lambda d: d["ids"].__setitem__(4, "nobody"), "'nobody' at index 4 is not a test pair"),
        (lambda d: d["ids"].__setitem__(4, d["ids"][1]), "repeated, at index 1 and at index 4"),
        (lambda d: d["fits"].append(d["fits"][0]), "fit floor-hue, seed 0 is given twice"),
        (set_slot(None), "fit floor-invert, seed 0: in operation, the slot at index 7 is empty"),
        (set_slot(" "), "index 7 is empty"),
        (set_slot(float("nan")), "index 7 is empty"),
        (set_slot("#REF!"), "index 7 is empty"),
        (set_slot(0.37), "index 7 is 0.37, not a whole number"),
        (set_slot(True), r"fits\[2\].operation\[7\]"),
        (set_slot([0, 1]), r"fits\[2\].operation\[7\]"),
        (lambda d: d["fits"][0].update(support=list(range(135))), "135 different slots, and the limit is 64"),
        (lambda d: d["fits"][0]["support"].pop(), "134 slots for 135 ids"),
        (lambda d: d["fits"][0].update(held_out="floor_hue"), "Did you mean 'floor-hue'"),
        (lambda d: d["fits"][0].update(seed=0.5), "seed at fits"),
        (lambda d: d["fits"][0].update(sead=1), "unknown field `sead`"),
        (lambda d: d.update(fingerprint="0" * 64), "is for the dataset with fingerprint '0000.*--data"),
        (lambda d: d.update(dataset="coco"), "names the dataset 'coco'"),
        (lambda d: d.update(dataset="../coco", fingerprint="0"), "no dataset '../coco'.*it has: shapes3d"),
        (lambda d: d.pop("fingerprint"), "missing required field `fingerprint`"),
        (lambda d: d.update(format=3, fits=3), "format 3.*Upgrade"),
        (lambda d: d.update(fits=[]), "no predictions"),
        (lambda d: d.update(method="two\nlines"), "one line"),
        (lambda d: d.update(about="words"), "`about` must be an object"),
        (lambda d: d.update(about={"a": json.loads("[" * 30 + "]" * 30)}), "nested more than 16"),
    ],
)
def test_a_bad_document_is_refused_with_the_location(spoil, message, document, score):
    spoil(document)
    with pytest.raises(compbench.CompbenchError, match=message):
        score(document)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: t.assign(support=t.support.mask(t.index == 140)).to_csv(),
            "seed 1: in support, the slot at line 142 is empty",
        ),
        (lambda t: t.drop(columns="seed").to_csv(), "repeated, at line 2 and at line 137.*its own seed"),
        (lambda t: t.drop(columns="held_out").to_csv(), "no column is named held_out"),
        (lambda t: t.assign(Support=0).to_csv(), "two columns are named support"),
        (lambda t: t.assign(held_out=t.held_out.mask(t.index == 3)).to_csv(), "held_out is empty at line 5"),
        (lambda t: t.to_csv()[:-4], "line 2431 has 5 values"),
        (lambda t: t.to_csv().replace("\n5,", "\n5,5,"), "line 7 has 7 values"),
        (lambda t: t.to_csv().encode("utf-16"), "not UTF-8"),
        (lambda t: gzip.compress(t.to_csv().encode())[:-20], "gzip data is damaged"),
        (lambda t: zipped({"a.csv": t.to_csv()})[:-30], "zip or gzip data is damaged"),
        (lambda t: zipped({"a.csv": t.to_csv(), "b.csv": t.to_csv()}), "zip of 2 files"),
        (lambda t: zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "CSV UTF-8"),
        (lambda t: t.to_json(orient="records", lines=True)[:-9], "line 2430 is not a row"),
        (lambda t: "Results\n" + t.to_json(orient="records", lines=True), "JSON starts at line 2"),
        (lambda t: t.to_json(), "orient"),
        (lambda t: t[:0].to_csv(), "no predictions"),
        (lambda t: "", "is empty"),
    ],
)
def test_a_bad_table_is_refused_with_the_location(spoil, message, table, score):
    with pytest.raises(compbench.CompbenchError, match=message):
        score(spoil(table))


def test_a_table_for_another_seed_of_the_dataset_is_refused(table, built, score):
    with pytest.raises(compbench.CompbenchError, match="is not a test pair"):
        score(table.to_csv(), dataset=built("shapes3d", scenes=50, seed=1).folder)


def test_changed_test_labels_are_not_scored_against(clean, dataset, tmp_path):
    copy = shutil.copytree(dataset.folder, tmp_path / "copy")
    (copy / "test_labels.csv").write_text((copy / "test_labels.csv").read_text().replace(",hue", ",invert", 1))
    with pytest.raises(compbench.CompbenchError, match=r"test_labels\.csv is missing or is not"):
        compbench.score(clean.save(tmp_path / "preds.json"), copy)


def test_add_takes_arrays_tensors_and_lists_of_either(dataset):
    test = dataset.pairs("test")
    submission = compbench.Submission(dataset, "m")
    forms = [np.asarray, torch.tensor, list, lambda values: list(torch.tensor(values)), iter, pd.Series]
    for seed, form in zip(np.arange(len(forms)), forms, strict=True):
        submission.add("wall-hue", tuple(test.ids), form(test.supports), form(test.operations), seed=seed)
    assert compbench.score(submission).score == 1
    with pytest.raises(compbench.CompbenchError, match="argmax"):
        submission.add("floor-hue", test.ids, np.eye(3)[test.supports], test.operations)


HEAD = b'{"format": 1, "method": "m", "dataset": "shapes3d", "fingerprint": "", '
BOMBS = {
    "inflated size": (lambda: gzip.compress(b" " * 2**26, 1) * 160, "more than 512 MiB"),
    "nesting": (lambda: HEAD + b'"extra": ' + b"[" * 10**6, "nested too deeply"),
    "many lists": (lambda: HEAD + b'"ids": [' + b"[]," * 10**7 + b"[]]}", "not in the submission format"),
    "many records": (lambda: b"[" + b"{}," * 3 * 10**7 + b"{}]", "no column is named"),
    "a large about": (lambda: HEAD + b'"ids": [], "fits": [], "about": [' + b"[]," * 10**7 + b"[]]}", "64 KiB"),
    "many fits": (
        lambda: b"id,held_out,seed,support,operation\n" + b"".join(b"a,b,%d,0,0\n" % n for n in range(10**5)),
        "10,000 fits",
    ),
    "one long line": (lambda: b"id,held_out,support,operation\n" + b"," * 2 * 10**8, "line 2 is longer"),
    "a long number": (lambda: b"id,held_out,seed,support,operation\na,b,1e999999999,0,0", "seed at line 2"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_files_past_the_limits_are_refused_under_a_memory_cap(bomb, dataset, tmp_path):
    content, message = BOMBS[bomb]
    (tmp_path / "bomb").write_bytes(content())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    one_thread = {"OPENBLAS_NUM_THREADS": "1"}
    assert message in error_of(
        cli("score", tmp_path / "bomb", "--data", dataset.folder, preexec_fn=cap, env=one_thread)
    )
    (tmp_path / "bomb").unlink()
