"""Each planted fault is caught. The checksums are made to fit, so that the check named is what catches it."""

import hashlib
import io
import itertools
import json
import shutil
import tarfile

import numpy as np
import options
import PIL.Image
import pytest

import compbench
from helpers import build, check_out_with_crlf, cli, error_of


class Tampered:
    def __init__(self, folder):
        self.folder, self.shards = folder, {}
        for path in sorted(folder.rglob("*.tar")):
            with tarfile.open(path) as tar:
                self.shards[path.relative_to(folder).as_posix()] = [
                    {"id": key} | {header.name.partition(".")[2]: tar.extractfile(header).read() for header in headers}
                    for key, headers in itertools.groupby(
                        tar.getmembers(), lambda header: header.name.partition(".")[0]
                    )
                ]

    def samples(self, prefix):
        return [sample for path, samples in self.shards.items() if path.startswith(prefix) for sample in samples]

    def scene(self, split):
        name = metadata(self.samples(split)[0])["scene"]
        return [sample for sample in self.samples(split) if metadata(sample)["scene"] == name]

    def faults(self):
        manifest = json.loads((self.folder / "manifest.json").read_text())
        for shard in manifest["shards"]:
            with tarfile.open(path := self.folder / shard["path"], "w", format=tarfile.USTAR_FORMAT) as tar:
                for sample in self.shards[shard["path"]]:
                    for name in list(sample)[1:]:
                        header = tarfile.TarInfo(f"{sample['id']}.{name}")
                        header.size = len(sample[name])
                        tar.addfile(header, io.BytesIO(sample[name]))
            shard.update(bytes=path.stat().st_size, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        manifest["files"] = {
            name: hashlib.sha256((self.folder / name).read_bytes()).hexdigest() for name in manifest["files"]
        }
        (self.folder / "manifest.json").write_text(json.dumps(manifest))
        return {
            check.name: " ".join(check.faults)
            for check in compbench.verify(self.folder, workers=1).checks
            if check.faults
        }


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built("coco", scenes=24).folder, tmp_path / "coco")


def metadata(sample):
    return json.loads(sample["json"])


def describe(samples, **changes):
    for sample in samples:
        sample["json"] = json.dumps(metadata(sample) | changes).encode()


def repaint(sample, column, change):
    changed = change(np.array(PIL.Image.open(io.BytesIO(sample[column]))))
    PIL.Image.fromarray(changed.astype(np.uint8)).save(content := io.BytesIO(), "PNG")
    sample[column] = content.getvalue()


def touch_a_corner(image):
    image[0, 0] ^= 1
    return image


def copy_a_source_into_test(tampered, change):
    source = tampered.scene("train")[0]["source.png"]
    for sample in tampered.scene("test"):
        sample["source.png"] = source
        repaint(sample, "source.png", change)


def swap_two_edits(tampered):
    first, second = tampered.samples("train/person-hue")[0], tampered.samples("train/person-invert")
    first["edited.png"] = next(each for each in second if metadata(each)["scene"] == metadata(first)["scene"])[
        "edited.png"
    ]


def cell_of(sample):
    return 3 * int(sample["support.cls"]) + int(sample["operation.cls"])


def sort_test(key):
    return lambda tampered: [samples.sort(key=key) for path, samples in tampered.shards.items() if "test" in path]


def change_a_test_label(tampered):
    path = tampered.folder / "test_labels.csv"
    path.write_text(path.read_text().replace(",hue", ",invert", 1))


PERSON_HUE = "train/person-hue"
PLANTED = {
    "a pixel outside the region": (
        lambda t: repaint(t.samples(PERSON_HUE)[0], "edited.png", touch_a_corner),
        "local",
        "1 pixels change",
    ),
    "no edit": (
        lambda t: [s.update({"edited.png": s["source.png"]}) for s in t.samples(PERSON_HUE)],
        "visible",
        "by 0.0 of 255",
    ),
    "no region": (lambda t: repaint(t.samples(PERSON_HUE)[0], "regions.png", np.zeros_like), "visible", "covers 0.00%"),
    "a missing pair": (lambda t: t.shards[f"{PERSON_HUE}/00000-of-00001.tar"].pop(), "balanced", "0 of person-hue"),
    "a marked source": (
        lambda t: [repaint(s, "source.png", touch_a_corner) for s in t.samples(PERSON_HUE)],
        "shortcuts",
        "source image alone",
    ),
    "a scene in two splits": (
        lambda t: describe(t.scene("test"), scene=metadata(t.scene("train")[0])["scene"]),
        "disjoint",
        "are the same scene",
    ),
    "a group in two splits": (
        lambda t: describe(t.scene("test") + t.scene("train"), group="g"),
        "disjoint",
        "in the same group",
    ),
    "a picture in two splits": (
        lambda t: copy_a_source_into_test(t, lambda image: image),
        "disjoint",
        "same source image",
    ),
    "a near copy in two splits": (
        lambda t: copy_a_source_into_test(t, lambda image: image * 0.95),
        "disjoint",
        "look like the same",
    ),
    "a wrong class": (
        lambda t: t.samples(PERSON_HUE)[0].update({"operation.cls": b"1"}),
        "labels",
        "its json says person-hue",
    ),
    "another operation's edit": (swap_two_edits, "labels", "is not the hue"),
    "a wrong test label": (change_a_test_label, "labels", "test_labels.csv and the test shards disagree"),
    "a wrong group": (lambda t: describe(t.scene("test"), group="g"), "labels", "test_groups.json and the test shards"),
    "a stale index": (
        lambda t: t.shards[f"{PERSON_HUE}/00000-of-00001.tar"].reverse(),
        "labels",
        "index/train.npy does not match",
    ),
    "a missing column": (lambda t: t.samples("test")[0].pop("regions.png"), "labels", "missing or extra: regions.png"),
    "a broken image": (lambda t: t.samples("test")[0].update({"edited.png": b"PNG"}), "labels", "damaged"),
    "a repeated id": (
        lambda t: t.samples("train")[0].update(id=t.samples("test")[0]["id"]),
        "ids",
        "2 pairs have the id",
    ),
    "a numeric id": (lambda t: t.samples("train")[0].update(id="12e45"), "ids", "for a number"),
    "the cell in the id": (
        lambda t: [s.update(id=f"{s['id']}{cell_of(s)}") for s in t.samples("test")],
        "shortcuts",
        "of the id predicts",
    ),
    "test sorted by cell": (sort_test(cell_of), "shortcuts", "predicts the cell"),
    "test in grid order": (sort_test(lambda s: (metadata(s)["scene"], cell_of(s))), "shortcuts", "predicts the cell"),
    "a forbidden licence": (
        lambda t: describe(t.scene("test"), license="licenses/by-nc-nd/2.0"),
        "licensed",
        "forbids derivatives",
    ),
}


def test_rewriting_the_shards_unchanged_plants_nothing(copy):
    assert Tampered(copy).faults() == {}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_named(fault, copy):
    plant, check, message = PLANTED[fault]
    plant(tampered := Tampered(copy))
    faults = tampered.faults()
    assert message in faults[check]
    assert "files" not in faults


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda shard: shard.unlink(), "is missing"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:20_000]), "does not have the checksum"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:-1] + b"x"), "does not have the checksum"),
        (lambda shard: shutil.copy(shard, shard.with_name("extra.tar")), "extra.tar is not in the manifest"),
        (lambda shard: (shard.parents[1] / "preview.png").write_text("cut"), "preview.png does not have the checksum"),
        (lambda shard: (shard.parents[1] / "README.md").unlink(), "README.md is missing"),
    ],
)
def test_the_command_names_a_damaged_file_and_fails(damage, message, copy):
    damage(next(copy.glob("test/*.tar")))
    process = cli("verify", copy)
    assert message in process.stdout
    assert "fails these checks: files" in error_of(process)


def test_an_edited_card_and_crlf_line_endings_are_no_fault(copy):
    (copy / "README.md").write_text("My own words.")
    check_out_with_crlf(copy)
    assert compbench.verify(copy, workers=1).passed


@pytest.fixture
def objects(built, tmp_path):
    return Tampered(shutil.copytree(built("mujoco-objects", scenes=3, size=224).folder, tmp_path / "objects"))


def test_a_removal_that_takes_another_object_too(objects):
    (sample,), (other,) = objects.samples("train/box-remove"), objects.samples("train/ball-remove")
    ball = np.array(PIL.Image.open(io.BytesIO(sample["regions.png"])))[..., None] == 2
    repaint(sample, "edited.png", lambda image: np.where(ball, PIL.Image.open(io.BytesIO(other["edited.png"])), image))
    assert "pixels change outside" in objects.faults()["local"]


def test_a_move_that_went_another_way_than_recorded(objects):
    (sample,) = objects.samples("train/ball-move")
    parameters = metadata(sample)["parameters"]
    describe([sample], parameters=parameters | {"heading_deg": parameters["heading_deg"] + 180})
    assert "pixels change outside" in objects.faults()["local"]


def test_regions_of_the_wrong_objects(objects):
    for sample in objects.scene("train"):
        repaint(sample, "regions.png", lambda regions: np.array([0, 2, 1, 3, 4])[regions])
    assert "not where its json puts the object" in objects.faults()["labels"]


def first(tampered, part="train"):
    return tampered.samples(part)[0]


def change_record(sample, key, **changes):
    describe([sample], **{key: metadata(sample)[key] | changes})


def pixels(sample, column):
    return np.array(PIL.Image.open(io.BytesIO(sample[column])))


def undo_the_distractor_edit(tampered):
    sample = first(tampered)
    distractor = pixels(sample, "distractor.png")[..., None] > 0
    repaint(sample, "edited.png", lambda image: np.where(distractor, pixels(sample, "source.png"), image))


def brighten_one_support(tampered):
    for sample in tampered.samples(""):
        if metadata(sample)["support"] == "person":
            change_record(sample, "shift", exposure_stops=metadata(sample)["shift"]["exposure_stops"] + 0.6)


def swap_two_shifts(tampered):
    one, other = first(tampered, "train/box-recolour"), first(tampered, "train/ball-recolour")
    change_record(one, "shift", camera=metadata(other)["shift"]["camera"] | {"target": [0.7, 0, 0.3]})


def paint_elsewhere(tampered):
    sample = first(tampered, "train/person-hue")
    background = pixels(sample, "edited_regions.png")[..., None] == 0
    repaint(sample, "edited.png", lambda image: np.where(background, 255 - image, image))


def record_a_weak_edit(tampered):
    change_record(first(tampered, "train/person-hue"), "parameters", degrees=1)


PLANTED_WITH_OPTIONS = {
    "a third edit": (
        "photograph-binding",
        lambda t: repaint(first(t), "distractor.png", lambda mask: mask * (np.arange(len(mask)) % 2)),
        "local",
        "pixels change outside",
    ),
    "no distractor edit": ("photograph-binding", undo_the_distractor_edit, "visible", "distractor edit changes its"),
    "a distractor edit that is not recorded": (
        "photograph-binding",
        lambda t: change_record(first(t), "distractor", operation="invert", parameters={"opacity": 0.7}),
        "labels",
        "its distractor edit is not the invert",
    ),
    "a support as the distractor": (
        "photograph-binding",
        lambda t: change_record(first(t), "distractor", region="person"),
        "labels",
        "is one of the supports",
    ),
    "edited regions that move with no cause": (
        "photograph-binding",
        lambda t: repaint(first(t), "edited_regions.png", np.fliplr),
        "labels",
        "where no object moved",
    ),
    "a distractor that follows the label": (
        "photograph-binding",
        lambda t: [change_record(s, "distractor", region=f"next to {metadata(s)['support']}") for s in t.samples("")],
        "independent",
        "whose distractor.region is next to",
    ),
    "a shift that follows the label": (
        "photograph-viewpoint",
        brighten_one_support,
        "independent",
        "whose shift.exposure_stops is",
    ),
    "a change outside a shifted region": (
        "photograph-viewpoint",
        paint_elsewhere,
        "local",
        "do not match the shifted source image",
    ),
    "a faint edit under a shift": ("photograph-viewpoint", record_a_weak_edit, "visible", "changes its region by"),
    "another edit under a shift": (
        "photograph-viewpoint",
        record_a_weak_edit,
        "labels",
        "does not match the edit and the shift",
    ),
    "a crop with a border": (
        "photograph-viewpoint",
        lambda t: change_record(first(t), "shift", zoom=0.9),
        "labels",
        "beyond the image's border",
    ),
    "regions that are not shifted": (
        "photograph-viewpoint",
        lambda t: first(t).update({"edited_regions.png": first(t)["regions.png"]}),
        "labels",
        "edited regions do not match the shifted source regions",
    ),
    "an edit out of view": (
        "photograph-viewpoint",
        lambda t: repaint(first(t), "edited_regions.png", np.zeros_like),
        "visible",
        "covers 0.00% afterwards",
    ),
    "another camera than recorded": ("objects-both", swap_two_shifts, "labels", "edited box region is not where"),
    "a shift that is not rendered": (
        "objects-both",
        lambda t: first(t).update({"edited.png": first(t)["source.png"]}),
        "labels",
        "it records a shift",
    ),
    "a distractor that leaves the room": (
        "objects-both",
        lambda t: change_record(
            first(t), "distractor", operation="move", edit="geometry", parameters={"metres": 5, "heading_deg": 0}
        ),
        "local",
        "out of view, or overlaps another",
    ),
}


@pytest.mark.parametrize("fault", PLANTED_WITH_OPTIONS)
def test_a_planted_fault_of_a_distractor_or_a_shift_is_named(fault, with_options, tmp_path):
    name, plant, check, message = PLANTED_WITH_OPTIONS[fault]
    plant(tampered := Tampered(shutil.copytree(with_options(name).folder, tmp_path / name)))
    assert message in tampered.faults()[check]


def test_a_distractor_operation_that_avoids_the_label_is_named(with_options, tmp_path):
    """The distractor's operation then rules one label out."""
    tampered = Tampered(shutil.copytree(with_options("photograph-binding").folder, tmp_path / "copy"))
    for sample in tampered.samples(""):
        if (fields := metadata(sample))["distractor"]["operation"] == fields["operation"] == "hue":
            change_record(sample, "distractor", operation="invert", parameters={})
    assert "hue is the label of 0 of the" in tampered.faults()["independent"]


def test_a_distractor_in_a_private_test_is_named(photographs, tmp_path):
    recipe = options.write_recipe("photograph-binding", tmp_path, "private_test = true")
    tampered = Tampered(build(recipe, tmp_path, photographs, scenes=20).folder)
    assert tampered.faults() == {}
    describe([first(tampered, "test")], distractor=metadata(first(tampered))["distractor"])
    tampered.samples("test")[1]["distractor.png"] = first(tampered)["distractor.png"]
    faults = tampered.faults()["labels"]
    assert "this pair reveals distractor " in faults
    assert "this pair reveals distractor.png" in faults
