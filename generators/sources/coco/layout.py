"""Finding the annotation files and the images, however they are arranged."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import digest
from compbench.generators.downloads import downloads_folder, fetch_official
from compbench.generators.scene import Input, UnusableError
from compbench.generators.sources.coco.annotations import Annotated
from compbench.generators.sources.coco.location import Location
from compbench.generators.sources.coco.schema import posix_path

MAX_IMAGE_BYTES = 512 * 2**20
OFFICIAL_SUBSETS = ("train2017", "val2017")

_OFFICIAL_NAME = re.compile(
    r"(instances|panoptic|stuff|captions|person_keypoints|image_info)_(.+)\.json", re.IGNORECASE
)
# The kinds of file that will do, best first. "" is a name that follows no convention.
_FOR_THINGS = (("instances",), ("",), ("panoptic",))
_FOR_STUFF = (("panoptic",), ("instances", "stuff"), ("",), ("instances",))
_IMAGE_FOLDERS = ("images", "data", "JPEGImages")


@dataclass(frozen=True)
class Layout:
    annotation_files: list[Location]
    image_folders: list[Location]
    panoptic_folders: list[Location]
    fetch_images: bool

    def image_file(self, image: Annotated) -> Location:
        entry = image.entry
        name = posix_path(entry.file_name)
        is_on_the_web = (entry.coco_url or "").startswith(("http://", "https://"))
        url_path = PurePosixPath(urlsplit(entry.coco_url or "").path if is_on_the_web else "")
        found = _find([name, PurePosixPath(*url_path.parts[-2:])], self.image_folders)
        # A path from another machine still ends in the right name, unless other images end in it too.
        bare_names = [name.name if image.name_is_unique else "", "" if name.name else url_path.name]
        found = found or _find([PurePosixPath(bare) for bare in bare_names], self.image_folders[:1])
        if found is not None:
            return found
        if self.fetch_images and is_on_the_web:
            key = digest(entry.coco_url)
            return Location(downloads_folder() / "photographs" / key[:2] / key[2:32], url=entry.coco_url)
        if not _stays_inside(name):
            raise UnusableError("its file_name leads outside the image folder")
        raise UnusableError("its image file is missing" + (" (--fetch-images would fetch it)" if is_on_the_web else ""))

    def panoptic_file(self, image: Annotated) -> Location | None:
        names = [
            posix_path(annotation.file_name)
            for annotations in image.annotations.values()
            for annotation in annotations
            if annotation.segments_info is not None
        ]
        if len(names) > 1:
            raise UnusableError("it has two panoptic annotations")
        found = _find(names, self.panoptic_folders)
        if names and found is None:
            raise UnusableError("its panoptic PNG is missing")
        return found


def find_layout(given: Input, subset: str, stuff: bool) -> Layout:
    path = given.path or _download(subset, stuff)
    files = _annotation_files(path, subset, stuff)
    stem = files[0].name.rpartition(".")[0]
    beside = files[0].parent
    root = beside.parent if beside.name.lower() == "annotations" else beside
    part = _kind_and_subset(files[0])[1] or stem
    folders = []
    for top in [root] if root.member is None else [root, Location(root.path.parent)]:
        folders += [top / part, top / "images" / part, *(top / name for name in _IMAGE_FOLDERS)]
        if top.member is None:
            folders += [Location.zip_root(top.path / f"{part}.zip") / inner for inner in (part, "")]
        folders += [beside, top]
    panoptic = [beside / stem, root / stem]
    if (beside / f"{stem}.zip").is_file():
        panoptic.append((beside / f"{stem}.zip").as_zip_root() / stem)
    return Layout(
        files,
        [folder for folder in dict.fromkeys(folders) if folder.is_folder()],
        panoptic,
        given.fetch_images or given.path is None,
    )


def _download(subset: str, stuff: bool) -> Path:
    if subset not in OFFICIAL_SUBSETS:
        raise CompbenchError(f"COCO has no subset {subset!r} to download. Pass your own files with --input.")
    names = ["panoptic_annotations_trainval2017.zip" if stuff else "annotations_trainval2017.zip"]
    if subset == "val2017":
        return fetch_official([*names, "val2017.zip"], "pass the folder that holds them with --input")[0]
    # train2017.zip is 19 GB and a recipe needs few of its photographs, so those are fetched one by one.
    return fetch_official(names, "pass the folder that holds it and train2017.zip with --input")[0]


def _annotation_files(path: Path, subset: str, stuff: bool) -> list[Location]:
    if path.is_file() and path.suffix.lower() != ".zip":
        kind, part = _kind_and_subset(Location(path))
        partner = {"instances": "stuff", "stuff": "instances"}.get(kind)
        beside = path.with_name(f"{partner}_{part}.json")
        return [Location(file) for file in sorted([path, beside] if stuff and partner and beside.is_file() else [path])]
    found = _json_files(path) or (_json_files(path.parent) if path.is_file() else [])
    found = [file for file in found if subset in (_kind_and_subset(file)[1], file.parent.name)] or found
    for kinds in _FOR_STUFF if stuff else _FOR_THINGS:
        matches = [[file for file in found if _kind_and_subset(file)[0] == kind] for kind in kinds]
        if all(matches):
            for files in matches:
                # The same name twice is an official file, both unpacked and in its zip.
                if len({file.name if kinds != ("",) else str(file) for file in files}) > 1:
                    listed = ", ".join(map(str, files[:6]))
                    raise CompbenchError(f"{path} has several annotation files. Pass one with --input: {listed}")
            return [files[0] for files in matches]
    raise CompbenchError(f"{path} has no COCO annotation file, such as annotations/instances_{subset}.json.")


def _json_files(path: Path) -> list[Location]:
    if path.is_file():
        files = Location.zip_root(path).members()
    else:
        patterns = ("*.json", "[Aa]nnotations/*.json", "*/_annotations.coco.json")
        files = [Location(file) for file in sorted({file for pattern in patterns for file in path.glob(pattern)})]
        files += [file for archive in sorted(path.glob("*annotations*.zip")) for file in _json_files(archive)]
    return [file for file in files if file.name.endswith(".json") and not file.name.startswith(".")]


def _kind_and_subset(file: Location) -> tuple[str, str]:
    official = _OFFICIAL_NAME.fullmatch(file.name)
    return (official[1].lower(), official[2]) if official else ("", "")


def _stays_inside(name: PurePosixPath) -> bool:
    return not name.is_absolute() and ".." not in name.parts and not re.match(r"[A-Za-z]:", str(name))


def _find(names: list[PurePosixPath], folders: list[Location]) -> Location | None:
    for name in filter(_stays_inside, names):
        for folder in folders:
            if (file := folder / name).is_file():
                if file.size() > MAX_IMAGE_BYTES:
                    raise UnusableError(f"its image file is larger than {MAX_IMAGE_BYTES // 2**20} MiB")
                return file
    return None
