"""This module finds the annotation files and the images in the folder layouts that exports commonly have."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from compbench.generators.sources.coco.annotations import AnnotatedImage
from compbench.generators.sources.coco.location import Location
from compbench.generators.sources.coco.schema import posix_path
from compbench.generators.sources.downloads import downloads_folder, fetch_official
from compbench.generators.sources.interface import Input, UnusableError
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

MAX_IMAGE_BYTES = 512 * 2**20
OFFICIAL_SUBSETS = ("train2017", "val2017")

_OFFICIAL_NAME = re.compile(
    r"(instances|panoptic|stuff|captions|person_keypoints|image_info)_(.+)\.json", re.IGNORECASE
)
# The acceptable kinds of annotation file, best first. "" is a name that follows no convention.
_FOR_THINGS = (("instances",), ("",), ("panoptic",), ("stuff",))
_FOR_STUFF = (("panoptic",), ("instances", "stuff"), ("",), ("instances",), ("stuff",))
_IMAGE_FOLDERS = ("images", "data", "JPEGImages")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """The places of an input's annotation files, images and panoptic masks."""

    annotation_files: list[Location]
    image_folders: list[Location]
    panoptic_folders: list[Location]
    fetch_images: bool

    def image_file(self, image: AnnotatedImage) -> Location:
        """Return the location of an image's file, or raise `UnusableError` if it is missing."""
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

    def panoptic_file(self, image: AnnotatedImage) -> Location | None:
        """Return the location of an image's panoptic PNG, or None if it has no panoptic annotation."""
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
    """Find the files of the user's input, or download the official files if there is no input."""
    path = given.path or _download(subset, stuff)
    fetch_images = given.fetch_images or given.path is None
    files = _annotation_files(path, subset, stuff, fetch_images)
    return Layout(files, _image_folders(files[0]), _panoptic_folders(files[0]), fetch_images)


def _root(file: Location) -> Location:
    """Return the top folder of the export that an annotation file belongs to."""
    return file.parent.parent if file.parent.name.lower() == "annotations" else file.parent


def _image_folders(file: Location) -> list[Location]:
    root, part = _root(file), _kind_and_subset(file)[1] or file.name.rpartition(".")[0]
    folders = []
    for top in [root] if root.inner_path is None else [root, Location(root.path.parent)]:
        folders += [top / part, top / "images" / part, *(top / name for name in _IMAGE_FOLDERS)]
        if top.inner_path is None:
            folders += [Location.zip_root(top.path / f"{part}.zip") / inner for inner in (part, "")]
        folders += [file.parent, top]
    return [folder for folder in dict.fromkeys(folders) if folder.is_folder()]


def _panoptic_folders(file: Location) -> list[Location]:
    stem = file.name.rpartition(".")[0]
    archive = file.parent / f"{stem}.zip"
    return [file.parent / stem, _root(file) / stem, *([archive.as_zip_root() / stem] if archive.is_file() else [])]


def _download(subset: str, stuff: bool) -> Path:
    if subset not in OFFICIAL_SUBSETS:
        raise CompbenchError(f"COCO has no subset {subset!r} to download. Pass your own files with --input.")
    names = ["panoptic_annotations_trainval2017.zip" if stuff else "annotations_trainval2017.zip"]
    if subset == "val2017":
        return fetch_official([*names, "val2017.zip"], "pass the folder that holds them with --input")[0]
    # train2017.zip is 19 GB and a recipe needs few of its photographs, so those are fetched one by one.
    return fetch_official(names, "pass the folder that holds it and train2017.zip with --input")[0]


def _annotation_files(path: Path, subset: str, stuff: bool, fetch_images: bool) -> list[Location]:
    if path.is_file() and path.suffix.lower() != ".zip":
        kind, part = _kind_and_subset(Location(path))
        partner = {"instances": "stuff", "stuff": "instances"}.get(kind)
        beside = path.with_name(f"{partner}_{part}.json")
        return [Location(file) for file in sorted([path, beside] if stuff and partner and beside.is_file() else [path])]
    found = _json_files(path) or (_json_files(path.parent) if path.is_file() else [])
    found = _of_subset(found, subset, fetch_images)
    for kinds in _FOR_STUFF if stuff else _FOR_THINGS:
        matches = [[file for file in found if _kind_and_subset(file)[0] == kind] for kind in kinds]
        if all(matches):
            for files in matches:
                # An official file may be found twice under one name: unpacked, and in its zip.
                if len({file.name if kinds != ("",) else str(file) for file in files}) > 1:
                    listed = ", ".join(map(str, files[:6]))
                    raise CompbenchError(f"{path} has several annotation files. Pass one with --input: {listed}")
            return [files[0] for files in matches]
    raise CompbenchError(f"{path} has no COCO annotation file, such as annotations/instances_{subset}.json.")


def _of_subset(files: list[Location], subset: str, fetch_images: bool) -> list[Location]:
    """Return the annotation files of the recipe's subset, unless only another subset's images are present.

    COCO's zip annotates both subsets, and many users download the images of only one.
    """
    preferred = [file for file in files if subset in (_kind_and_subset(file)[1], file.parent.name)]
    if not preferred or fetch_images or any(map(_has_images, preferred)):
        return preferred or files
    kinds = {_kind_and_subset(file)[0] for file in preferred}
    others = [file for file in files if _kind_and_subset(file)[0] in kinds and _has_images(file)]
    if others:
        found = _kind_and_subset(others[0])[1] or others[0].parent.name
        logger.warning("The input has no images of %s, so those of %s are used.", subset, found)
    return others or preferred


def _has_images(annotation_file: Location) -> bool:
    return any(folder.has_images() for folder in _image_folders(annotation_file))


def _json_files(path: Path) -> list[Location]:
    if path.is_file():
        files = Location.zip_root(path).zip_contents()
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
