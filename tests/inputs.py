"""Stand-ins for the official inputs, with masks that are known exactly."""

import colorsys
import itertools
import json

import cv2
import h5py
import numpy as np
import PIL.Image
import pycocotools.mask

SKY = (153, 226, 249)
WIDTH, HEIGHT = 120, 90
PERSON, CAR, DOG, FLOOR, WALL = 1, 3, 18, 115, 171
BOXES = {PERSON: (10, 10, 50, 70), CAR: (60, 40, 110, 80), DOG: (70, 5, 100, 30)}
STUFF_BOXES = {WALL: (0, 0, WIDTH, 45), FLOOR: (0, 45, WIDTH, HEIGHT)}
THINGS = [
    {"id": PERSON, "name": "person", "supercategory": "person"},
    {"id": CAR, "name": "car", "supercategory": "vehicle"},
    {"id": DOG, "name": "dog", "supercategory": "animal"},
]
STUFF = [
    {"id": FLOOR, "name": "floor-wood", "supercategory": "floor"},
    {"id": WALL, "name": "wall-brick", "supercategory": "wall"},
]
# The ids are the reverse of COCO's, so that nothing can pass by matching them.
LICENSES = [
    {"id": 3, "name": "Attribution License", "url": "http://creativecommons.org/licenses/by/2.0/"},
    {"id": 4, "name": "Attribution-NoDerivs License", "url": "http://creativecommons.org/licenses/by-nd/2.0/"},
]


def shapes_regions(scale, shape, orientation):
    regions = np.zeros((64, 64), np.uint8)
    cv2.fillPoly(regions, [np.array([[0, 14], [63, 14 + int(orientation / 8)], [63, 63], [0, 63]])], 2)
    regions[40:] = 1
    radius = int(10 * scale)
    if shape % 2:
        cv2.circle(regions, (32, 50 - radius), radius, 3, -1)
    else:
        cv2.rectangle(regions, (32 - radius, 50 - 2 * radius), (32 + radius, 50), 3, -1)
    return regions


def shapes_labels(hues=(0.0, 0.1, 0.5), scales=(0.75, 1.25), shapes=(0, 1), orientations=(-30, 30)):
    return np.array(list(itertools.product(hues, hues, hues, scales, shapes, orientations)), float)


def shapes_image(label):
    palette = np.array([SKY, *(np.multiply(colorsys.hsv_to_rgb(hue, 1, 1), 255) for hue in label[:3])])
    regions = shapes_regions(*label[3:])
    shade = np.where(regions > 0, np.linspace(0.7, 1, 64), 1) * np.where(regions == 3, 0.9, 1)
    return (palette[regions] * shade[..., None]).astype(np.uint8)


def write_shapes(path, labels):
    """Chunked as the official file is: many images, a 4 × 4 tile, one channel."""
    with h5py.File(path, "w") as file:
        images = np.array([shapes_image(label) for label in labels])
        file.create_dataset("images", data=images, chunks=(min(100, len(labels)), 4, 4, 1), compression="gzip")
        file["labels"] = labels
    return path


def photograph(seed):
    """Colourful, with detail to blur, and unlike any other seed's."""
    rng = np.random.default_rng(seed)
    hsv = np.full((HEIGHT, WIDTH, 3), 200, np.uint8)
    hsv[..., 0] = cv2.resize(rng.integers(0, 180, (4, 4), np.uint8), (WIDTH, HEIGHT))
    coarse = cv2.resize(rng.integers(110, 210, (6, 6), np.uint8), (WIDTH, HEIGHT))
    hsv[..., 2] = coarse + 45 * ((np.indices((HEIGHT, WIDTH)) // 2).sum(axis=0) % 2)
    return PIL.Image.fromarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


def box_mask(box):
    left, top, right, bottom = box
    mask = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    mask[top:bottom, left:right] = 1
    return mask


def polygon(box):
    left, top, right, bottom = box
    return [[left, top, right, top, right, bottom, left, bottom]]


def rle_string(box):
    return {"size": [HEIGHT, WIDTH], "counts": pycocotools.mask.encode(box_mask(box))["counts"].decode()}


def rle_list(box):
    runs = [len(list(run)) for _, run in itertools.groupby([0, *box_mask(box).ravel("F")])]
    return {"size": [HEIGHT, WIDTH], "counts": [runs[0] - 1, *runs[1:]]}


def expected_regions(layers, size, background=0):
    """Later (box, label) layers cover earlier ones."""
    regions = np.full((HEIGHT, WIDTH), background, np.uint8)
    for box, label in layers:
        regions[box_mask(box) > 0] = label
    return cv2.resize(regions, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)


def coco_document(count, boxes=BOXES, categories=THINGS):
    encodings = itertools.cycle([polygon, rle_string, rle_list, polygon])
    images = [
        {
            "id": number,
            "file_name": f"{number}.png",
            "width": WIDTH,
            "height": HEIGHT,
            "license": 3,
            "flickr_url": f"http://photos.example/{number}",
        }
        for number in range(count)
    ]
    annotations = [
        {"id": 1, "image_id": number, "category_id": category, "iscrowd": 0, "segmentation": next(encodings)(box)}
        | {"area": int(box_mask(box).sum())}
        for number in range(count)
        for category, box in boxes.items()
    ]
    document = {
        "info": {},
        "licenses": LICENSES,
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }
    return json.loads(json.dumps(document))


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def write_photographs(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        photograph(number).save(folder / f"{number}.png")


def write_coco(folder, count, subset="val2017"):
    write_photographs(folder / subset, count)
    write_json(folder / f"annotations/instances_{subset}.json", coco_document(count))
    write_json(folder / f"annotations/stuff_{subset}.json", coco_document(count, STUFF_BOXES, STUFF))
    return folder


def write_panoptic(folder, count, subset="val2017"):
    write_photographs(folder / subset, count)
    layers = [(70_000 + 300 * category, category, box) for category, box in (STUFF_BOXES | BOXES).items()]
    ids = np.zeros((HEIGHT, WIDTH), np.uint32)
    for segment_id, _, box in layers:
        ids[box_mask(box) > 0] = segment_id
    document = coco_document(count)
    document["categories"] = [each | {"isthing": int(each in THINGS)} for each in THINGS + STUFF]
    segments = [{"id": segment_id, "category_id": category} for segment_id, category, _ in layers]
    document["annotations"] = [
        {"image_id": n, "file_name": f"{n}.png", "segments_info": segments} for n in range(count)
    ]
    write_json(folder / f"annotations/panoptic_{subset}.json", document)
    (pngs := folder / f"annotations/panoptic_{subset}").mkdir()
    for number in range(count):
        PIL.Image.fromarray(ids[..., None].view(np.uint8)[..., :3].copy()).save(pngs / f"{number}.png")
    return folder


def write_facades(folder):
    """As Roboflow exports: the images beside one annotation file, whose first category has another's name."""
    folder.mkdir(parents=True)
    rng, images, annotations = np.random.default_rng(0), [], []
    outlines = {1: [10, 10, 110, 10, 110, 110, 10, 110], 2: [30, 30, 60, 30, 60, 70, 30, 70]}
    for number in range(5):
        images.append({"id": number, "file_name": f"{number}_jpg.rf.{number:032x}.jpg", "width": 128, "height": 128})
        picture = PIL.Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8))
        picture.resize((128, 128)).save(folder / images[-1]["file_name"])
        annotations += [{"image_id": number, "category_id": k, "segmentation": [xy]} for k, xy in outlines.items()]
    categories = [{"id": number, "name": name} for number, name in enumerate(["facade", "facade", "window"])]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "_annotations.coco.json").write_text(json.dumps(content))
