"""This module reads annotation files, and gathers what they say about each image."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from compbench.generators.sources.coco.location import Location
from compbench.generators.sources.coco.schema import (
    Annotation,
    AnnotationFile,
    Category,
    Id,
    ImageEntry,
    License,
    id_text,
    posix_path,
)
from compbench.utils.errors import CompbenchError, quoted

MAX_ANNOTATION_BYTES = 4 * 2**30

Categories = list[dict[str, Category]]
"""For each annotation file, its categories by id."""


class AnnotatedImage(msgspec.Struct, gc=False):
    """An image's entry, with its licence and its annotations from every file."""

    entry: ImageEntry
    license: License
    annotations: dict[int, list[Annotation]]
    """The annotations, by the index of the file that they are in."""
    name_is_unique: bool
    fault: str | None = None
    """The reason why the image must be left out, if there is one."""


def read_annotations(files: Sequence[Location]) -> tuple[list[AnnotatedImage], Categories]:
    """Return the images that some annotation files list, and each file's categories."""
    images: dict[str, AnnotatedImage] = {}
    categories: Categories = []
    for number, file in enumerate(files):
        content = _decode(file)
        categories.append(_categories(content, file))
        licenses = {id_text(license.id): license for license in content.licenses or () if license.id is not None}
        names = [(entry.file_name or "").replace("\\", "/").rpartition("/")[2] for entry in content.images]
        name_counts = Counter(names)
        listed: dict[str, ImageEntry] = {}
        for entry, name in zip(content.images, names, strict=True):
            key = entry.key
            if key not in images:
                images[key] = AnnotatedImage(entry, _license(entry, licenses), {}, name_counts[name] == 1)
            if _are_two_images(listed.setdefault(key, entry), entry):
                images[key].fault = "its id is also another image's"
        by_image: defaultdict[Id, list[Annotation]] = defaultdict(list)
        for annotation in content.annotations:
            by_image[annotation.image_id].append(annotation)
        for image_id, annotations in by_image.items():
            if image := images.get(id_text(image_id)):
                image.annotations.setdefault(number, []).extend(annotations)
    return list(images.values()), categories


def _are_two_images(first: ImageEntry, second: ImageEntry) -> bool:
    return first is not second and (
        posix_path(first.file_name) != posix_path(second.file_name) or first.coco_url != second.coco_url
    )


def _decode(file: Location) -> AnnotationFile:
    if file.size() > MAX_ANNOTATION_BYTES:
        raise CompbenchError(f"{file} is larger than {MAX_ANNOTATION_BYTES // 2**30} GiB, which is the limit.")
    try:
        content = msgspec.json.decode(file.read().removeprefix(codecs.BOM_UTF8), type=AnnotationFile, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CompbenchError(f"{file} is not a COCO annotation file in UTF-8: {error}") from None
    if not any(annotation.has_mask for annotation in content.annotations):
        what = "boxes only" if content.annotations else "no annotations"
        raise CompbenchError(f"{file} has {what}, and edits need masks. Export it again with segmentations.")
    return content


def _categories(content: AnnotationFile, file: Location) -> dict[str, Category]:
    categories: dict[str, Category] = {}
    for category in content.categories:
        if category.isthing is None:
            category = msgspec.structs.replace(category, isthing=not file.name.lower().startswith("stuff_"))
        first = categories.setdefault(id_text(category.id), category)
        if first.name.casefold() != category.name.casefold():
            raise CompbenchError(
                f"{file} gives the category id {quoted(category.id)} to both {quoted(first.name)} and "
                f"{quoted(category.name)}. Give each category its own id."
            )
    return categories


def _license(entry: ImageEntry, licenses: dict[str, License]) -> License:
    if listed := licenses.get(id_text(entry.license)):
        return listed
    is_spelled_out = isinstance(entry.license, str) and not entry.license.strip().isdigit()
    return License(name=str(entry.license).strip()) if is_spelled_out else License()
