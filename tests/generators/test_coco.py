"""COCO files as people have them. Each gives the right masks, or is left out with its reason."""

import io
import json
import shutil
import zipfile

import cv2
import numpy as np
import PIL.Image
import pytest

import compbench
import inputs
from helpers import build, sample, scenes_of
from inputs import BOXES, CAR, DOG, FLOOR, HEIGHT, PERSON, STUFF_BOXES, WALL, WIDTH

SIZE = 64
RIGHT = inputs.expected_regions([(BOXES[PERSON], 1), (BOXES[CAR], 2), (BOXES[DOG], 2)], SIZE, background=3)
ROOM = inputs.expected_regions(
    [(STUFF_BOXES[FLOOR], 1), (STUFF_BOXES[WALL], 2), *((box, 3) for box in BOXES.values())], SIZE
)


def assert_all_right(dataset, count=4, expected=RIGHT):
    scenes = scenes_of(dataset)
    assert len(scenes) == count
    for scene in scenes.values():
        assert np.array_equal(scene["pair"].regions, expected)


class Export:
    """Four good images. A test changes the last one."""

    def __init__(self, folder):
        self.folder, self.images = folder, folder / "in/val2017"
        inputs.write_photographs(self.images, 4)
        self.document = inputs.coco_document(4)
        self.entry, self.person, self.file = (
            self.document["images"][3],
            self.document["annotations"][9],
            self.images / "3.png",
        )

    def build(self, recipe="coco", **options):
        inputs.write_json(self.folder / "in/annotations/instances_val2017.json", self.document)
        return build(recipe, self.folder / "data", self.folder / "in", **options)

    def each(self, table, **changes):
        for row in self.document[table]:
            for key, change in changes.items():
                row.pop(key) if change is None else row.update({key: change(row[key])})

    def save(self, image, form="PNG", orientation=None):
        exif = PIL.Image.Exif()
        exif.update({0x0112: orientation} if orientation else {})
        image.save(self.file, form, exif=exif, **({"quality": 95} if form == "JPEG" else {}))

    def move(self, to, name):
        (self.images / to).parent.mkdir(exist_ok=True, parents=True)
        self.file.rename(self.images / to)
        self.entry["file_name"] = name


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path)


def renumber_person_to_zero(export):
    export.each("categories", id=lambda value: value - 1)
    export.each("annotations", category_id=lambda value: value - 1)


def add_a_second_person_category(export):
    export.document["categories"].append({"id": 99, "name": "person"})
    export.person["category_id"] = 99


def name_by_url(export):
    del export.entry["file_name"]
    export.entry["coco_url"] = "http://images.example/val2017/3.png"


PHOTOGRAPH = inputs.photograph(3)
HARMLESS = {
    "a four-number polygon beside a real one": lambda e: e.person.update(
        segmentation=[[0, 0, 90, 90], *inputs.polygon(BOXES[PERSON])]
    ),
    "a polygon with no outer list": lambda e: e.person.update(segmentation=inputs.polygon(BOXES[PERSON])[0]),
    "every mask a crowd": lambda e: e.each("annotations", iscrowd=lambda _: 1),
    "no optional keys": lambda e: (
        e.document.pop("info"),
        e.each("annotations", iscrowd=None, id=None),
        e.each("categories", supercategory=None),
    ),
    "string ids": lambda e: (e.each("images", id=str, width=str, license=str), e.each("annotations", category_id=str)),
    "float ids": lambda e: e.each("annotations", image_id=float),
    "an image listed twice": lambda e: e.document["images"].append(e.entry),
    "category id 0": renumber_person_to_zero,
    "two categories of one name": add_a_second_person_category,
    "names in capitals": lambda e: e.each("categories", name=str.upper),
    "backslashes": lambda e: e.move("batch/3.png", "batch\\3.png"),
    "a path from another machine": lambda e: e.entry.update(file_name="C:\\Users\\me\\3.png"),
    "named by coco_url": name_by_url,
    "no stated size": lambda e: e.each("images", width=None, height=None),
    "a PNG named .jpg": lambda e: e.move("3.jpg", "3.jpg"),
    "CMYK": lambda e: e.save(PHOTOGRAPH.convert("CMYK"), "JPEG"),
    "alpha": lambda e: e.save(PHOTOGRAPH.convert("RGBA")),
    "a palette": lambda e: e.save(PHOTOGRAPH.quantize()),
    "16-bit colour": lambda e: cv2.imwrite(str(e.file), np.asarray(PHOTOGRAPH)[..., ::-1].astype(np.uint16) * 257),
    "EXIF rotation that the masks follow": lambda e: e.save(PHOTOGRAPH.rotate(90, expand=True), "JPEG", orientation=6),
    "EXIF rotation that the masks ignore": lambda e: e.save(PHOTOGRAPH, "JPEG", orientation=6),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_difference_gives_the_right_picture_and_masks(export, case):
    HARMLESS[case](export)
    made = export.build()
    assert_all_right(made)
    expected = np.asarray(PHOTOGRAPH.resize((SIZE, SIZE), PIL.Image.Resampling.BILINEAR), int)
    assert np.abs(scenes_of(made)["3"]["pair"].source - expected).mean() < 8


def truncate(export):
    export.save(PHOTOGRAPH, "JPEG")
    export.file.write_bytes(export.file.read_bytes()[:3000])


def share_an_id(export):
    export.document["images"].append(export.entry | {"file_name": "0.png"})


def cut_runs_short(export):
    rle = inputs.rle_string(BOXES[PERSON])
    export.person["segmentation"] = rle | {"counts": rle["counts"][:10]}


def claim_a_huge_size(export):
    PIL.Image.new("1", (13_000, 13_000)).save(export.file)


FAULTY = {
    "only a four-number polygon": (lambda e: e.person.update(segmentation=[[10, 10, 40, 60]]), "no polygon of three"),
    "an empty segmentation": (lambda e: e.person.update(segmentation=[]), "has no mask"),
    "no segmentation": (lambda e: e.person.pop("segmentation"), "has no mask"),
    "a polygon far outside": (lambda e: e.person.update(segmentation=[[0, 0, 1e9, 0, 5, 1e9]]), "malformed mask"),
    "runs that stop short": (cut_runs_short, "malformed mask"),
    "runs that overshoot": (
        lambda e: e.person.update(segmentation={"size": [HEIGHT, WIDTH], "counts": [5, 10**7]}),
        "malformed mask",
    ),
    "runs of another size": (
        lambda e: e.person.update(segmentation={"size": [9, 9], "counts": [1, 80]}),
        "another size",
    ),
    "an unlisted category": (lambda e: e.person.update(category_id=77), "does not list"),
    "no person": (lambda e: e.document["annotations"].remove(e.person), "has no person"),
    "a tiny person": (lambda e: e.person.update(segmentation=inputs.polygon((0, 0, 5, 5))), "less than 1%"),
    "a NoDerivs licence": (lambda e: e.entry.update(license=4), "forbids derivatives"),
    "an id of two images": (share_an_id, "also another image's"),
    "greyscale": (lambda e: e.save(PHOTOGRAPH.convert("L")), "hue changes its region by less"),
    "16-bit grey": (
        lambda e: e.save(PIL.Image.fromarray(np.asarray(PHOTOGRAPH.convert("L"), np.uint16) * 257)),
        "hue changes",
    ),
    "an EXIF half turn": (lambda e: e.save(PHOTOGRAPH, "JPEG", orientation=3), "EXIF rotation"),
    "another size": (lambda e: e.save(PHOTOGRAPH.resize((60, 45))), "not of the size"),
    "too many pixels": (claim_a_huge_size, "more than 150,000,000 pixels"),
    "a missing image": (lambda e: e.file.unlink(), "is missing"),
    "a truncated image": (truncate, "damaged"),
    "an empty file": (lambda e: e.file.write_bytes(b""), "damaged"),
    "a name that climbs out": (lambda e: e.move("../outside.png", "../outside.png"), "leads outside"),
    "an absolute name": (lambda e: e.move("../../outside.png", str(e.folder / "outside.png")), "leads outside"),
    "a folder that is missing, with a namesake elsewhere": (
        lambda e: e.entry.update(file_name="other/0.png"),
        "is missing",
    ),
    "a copy of another photograph": (lambda e: e.save(inputs.photograph(0), "JPEG"), "same photograph"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_a_faulty_image_is_left_out_and_counted(export, case):
    spoil, reason = FAULTY[case]
    spoil(export)
    made = export.build()
    assert_all_right(made, count=3)
    ((found, count),) = made.manifest.left_out.items()
    assert reason in found
    assert count == 1


def test_the_smaller_of_two_overlapping_masks_wins_in_either_order(export):
    tie, sofa = (20, 20, 35, 50), (0, 0, 58, 85)
    for number in range(4):
        extra = [{"image_id": number, "category_id": DOG, "segmentation": inputs.polygon(box)} for box in (tie, sofa)]
        annotations = export.document["annotations"]
        export.document["annotations"] = extra + annotations if number % 2 else annotations + extra
    layers = [(sofa, 2), (BOXES[PERSON], 1), (tie, 2), (BOXES[CAR], 2), (BOXES[DOG], 2)]
    assert_all_right(export.build(), expected=inputs.expected_regions(layers, SIZE, background=3))


def test_a_thing_of_no_support_is_not_background(export):
    expected = inputs.expected_regions([(BOXES[PERSON], 1), (BOXES[CAR], 2), (BOXES[DOG], 0)], SIZE, background=3)
    export.each("categories", supercategory=None)
    assert_all_right(export.build("coco-vehicles"), expected=expected)


def test_all_licences_go_in_when_asked_and_the_card_says_so(export):
    export.entry["license"] = 4
    made = export.build(licenses="all")
    assert "by-nd" in scenes_of(made)["3"]["license"]
    assert "--licenses all" in (made.folder / "README.md").read_text("utf-8")


def test_images_with_no_licence_are_kept_and_the_card_says_so(export):
    del export.document["licenses"]
    made = export.build()
    assert_all_right(made)
    assert "no licence stated" in (made.folder / "README.md").read_text("utf-8")


def test_roboflows_copies_of_one_photograph_stay_in_one_split(tmp_path):
    document = inputs.coco_document(12)
    for number, entry in enumerate(document["images"]):
        entry["file_name"] = f"shot{number // 3}_jpg.rf.{number:032x}.png"
        inputs.photograph(number).save(tmp_path / entry["file_name"])
    made = build("coco", tmp_path / "data", inputs.write_json(tmp_path / "_annotations.coco.json", document))
    assert len({(int(name) // 3, scene["split"]) for name, scene in scenes_of(made).items()}) == 4


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda e: e.each("annotations", segmentation=None), "boxes only"),
        (lambda e: e.each("annotations", segmentation=lambda _: [[]]), "boxes only"),
        (lambda e: e.document.pop("categories"), "not a COCO annotation file.*categories"),
        (lambda e: e.each("categories", name=lambda name: f"{name}s"), "Did you mean 'persons'"),
        (lambda e: e.each("categories", id=lambda _: 1), "category id 1 to both"),
        (lambda e: shutil.rmtree(e.images), "too few scenes.*4 because its image file is missing"),
    ],
)
def test_a_file_that_gives_nothing_fails_and_says_why(export, spoil, message):
    spoil(export)
    with pytest.raises(compbench.CompbenchError, match=message):
        export.build()
    assert not (export.folder / "data/coco").exists()


def test_the_order_and_spacing_of_the_file_do_not_change_the_task(export, tmp_path):
    fingerprint = export.build().fingerprint
    for table in ("images", "annotations", "categories"):
        export.document[table].reverse()
    path = tmp_path / "in/annotations/instances_val2017.json"
    path.write_text(json.dumps(export.document, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert build("coco", tmp_path / "again", path).fingerprint == fingerprint


def zipped(folder, *parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (path for part in parts for path in folder.glob(part)):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


@pytest.mark.parametrize("given", ["", "annotations_trainval2017.zip", "val2017.zip"])
def test_the_official_zips_need_no_unpacking(given, tmp_path):
    plain = inputs.write_coco(tmp_path / "plain", 4)
    inputs.write_json(plain / "annotations/instances_train2017.json", inputs.coco_document(1))
    inputs.write_json(plain / "annotations/captions_val2017.json", {})
    (tmp_path / "annotations_trainval2017.zip").write_bytes(zipped(plain, "annotations/*"))
    (tmp_path / "val2017.zip").write_bytes(zipped(plain, "val2017/*"))
    made = build("coco", tmp_path / "data", tmp_path / given)
    assert_all_right(made)
    assert made.fingerprint == build("coco", tmp_path / "unpacked", plain).fingerprint


def test_rooms_from_stuff_and_instances(tmp_path):
    folder = inputs.write_coco(tmp_path / "in", 4)
    assert_all_right(build("coco-rooms", tmp_path / "a", folder), expected=ROOM)
    assert_all_right(build("coco-rooms", tmp_path / "b", folder / "annotations/stuff_val2017.json"), expected=ROOM)


def test_panoptic_masks_from_a_folder_and_from_the_nested_zip(tmp_path):
    plain = inputs.write_panoptic(tmp_path / "plain", 4)
    assert_all_right(build("coco-rooms", tmp_path / "a", plain), expected=ROOM)
    assert_all_right(build("coco", tmp_path / "a", plain))
    (plain / "annotations/panoptic_val2017.zip").write_bytes(zipped(plain / "annotations", "panoptic_val2017/*"))
    (tmp_path / "panoptic_annotations_trainval2017.zip").write_bytes(zipped(plain, "annotations/*.*"))
    (tmp_path / "val2017.zip").write_bytes(zipped(plain, "val2017/*"))
    assert_all_right(build("coco-rooms", tmp_path / "b", tmp_path), expected=ROOM)


def test_several_annotation_files_are_not_guessed_between(tmp_path):
    for part in ("train", "valid"):
        inputs.write_json(tmp_path / part / "_annotations.coco.json", inputs.coco_document(4))
    with pytest.raises(compbench.CompbenchError, match="several annotation files"):
        build("coco", tmp_path / "data", tmp_path)


@pytest.mark.parametrize(("recipe", "name", "scenes"), [("coco", "coco", 81), ("coco-rooms", "coco-stuff", 11)])
def test_real_photographs(recipe, name, scenes, tmp_path):
    made = build(recipe, tmp_path, sample(name), size=224, workers=2)
    assert sum(made.manifest.scenes.values()) == scenes
    assert compbench.verify(made.folder).passed


@pytest.mark.parametrize("zipped", [False, True])
def test_the_subset_whose_images_are_there_is_used(zipped, tmp_path):
    """COCO's annotations come for both subsets, and many people download only the smaller one's images."""
    folder = inputs.write_coco(tmp_path / "in", 4)
    inputs.write_json(folder / "annotations/instances_train2017.json", inputs.coco_document(5))
    if zipped:
        for name, part in (("annotations_trainval2017", "annotations"), ("val2017", "val2017")):
            shutil.make_archive(folder / name, "zip", folder, part)
            shutil.rmtree(folder / part)
    assert "instances_val2017.json" in build("coco-vehicles", tmp_path / "a", folder).manifest.input.origin
    inputs.write_photographs(folder / "train2017", 5)
    assert "instances_train2017.json" in build("coco-vehicles", tmp_path / "b", folder).manifest.input.origin


def test_a_folder_with_only_stuff_masks_serves_a_recipe_of_stuff_and_explains_what_others_lack(tmp_path):
    folder = inputs.write_coco(tmp_path / "in", 4, "val")
    (folder / "annotations/instances_val.json").unlink()
    text = compbench.recipe_text("coco-rooms").replace(', "object"]', "]")
    (tmp_path / "surfaces.toml").write_text(text)
    expected = inputs.expected_regions([(STUFF_BOXES[FLOOR], 1), (STUFF_BOXES[WALL], 2)], SIZE)
    assert_all_right(build(tmp_path / "surfaces.toml", tmp_path / "data", folder), expected=expected)
    for recipe in ("coco", "coco-rooms"):
        with pytest.raises(compbench.CompbenchError, match=r"(?s)no category in stuff_val.json.*instances files"):
            build(recipe, tmp_path / "data", folder)
