"""This module describes a dataset in MLCommons' Croissant format, including the responsible-AI fields."""

from typing import Any

from compbench.benchmark.datasets.labels import LABEL_COLUMNS, LABELS_FILE
from compbench.benchmark.datasets.manifest import Manifest
from compbench.benchmark.datasets.storage import CLASS_COLUMNS, image_columns
from compbench.generators.writing.card import load_common_texts, load_datasheet

Json = dict[str, Any]

_TERMS = (
    "arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty fileSet format "
    "includes isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: {"@container": "@language"} for term in ("name", "description")},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_MEDIA_TYPES = {"webdataset": "application/x-tar", "parquet": "application/x-parquet"}
_IMAGE = "sc:ImageObject"


def croissant_metadata(manifest: Manifest, datasheet_name: str) -> Json:
    """Return the content of a dataset's `croissant.json`.

    It has no date, so that the same recipe always gives the same bytes.
    """
    datasheet, common = load_datasheet(datasheet_name), load_common_texts()
    files = [_file(shard.path, _MEDIA_TYPES[manifest.storage], shard.sha256) for shard in manifest.shards]
    file_sets, record_sets = (
        _describe_tars(manifest) if manifest.storage == "webdataset" else _describe_parquet(manifest)
    )
    if not manifest.is_private:
        files.append(_file(LABELS_FILE, "text/csv", manifest.files[LABELS_FILE]))
        labels_file = {"fileObject": {"@id": LABELS_FILE}}
        columns = {name: ("sc:Text", labels_file | {"extract": {"column": name}}) for name in LABEL_COLUMNS}
        record_sets.append(_record_set("test_labels", columns))
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": f"compbench-{manifest.name}",
        "description": f"{manifest.recipe.get('description', '')} {common['summary']}".strip(),
        "identifier": manifest.fingerprint,
        "version": f"{manifest.generator_version}.0.0",
        "license": datasheet.license_url,
        "citeAs": common["citation"],
        "rai:dataLimitations": " ".join(datasheet.limitations + common["limitations"]),
        "rai:dataBiases": " ".join(datasheet.biases),
        "rai:personalSensitiveInformation": datasheet.personal_information,
        "rai:dataUseCases": common["use_cases"],
        "rai:dataSocialImpact": common["social_impact"],
        "rai:hasSyntheticData": True,  # The edits are synthetic even when the scenes are photographs.
        "prov:wasDerivedFrom": [{"@id": url} for url in datasheet.derived_from],
        "prov:wasGeneratedBy": {
            "@type": "prov:Activity",
            "prov:label": f"compbench {manifest.versions['compbench']} generate",
            "sc:description": f"From {manifest.input.origin}. {datasheet.method}",
        },
        "distribution": files + file_sets,
        "recordSet": record_sets,
    }


def _file(path: str, media_type: str, sha256: str) -> Json:
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": media_type,
        "sha256": sha256,
    }


def _file_set(name: str, media_type: str, pattern: str) -> Json:
    return {"@type": "cr:FileSet", "@id": name, "name": name, "encodingFormat": media_type, "includes": pattern}


def _record_set(name: str, fields: dict[str, tuple[str, Json]]) -> Json:
    return {
        "@type": "cr:RecordSet",
        "@id": name,
        "name": name,
        "field": [
            {"@type": "cr:Field", "@id": f"{name}/{field}", "name": field, "dataType": data_type, "source": source}
            for field, (data_type, source) in fields.items()
        ],
    }


def _column_types(manifest: Manifest) -> dict[str, str]:
    return dict.fromkeys(image_columns(manifest.columns), _IMAGE) | dict.fromkeys(CLASS_COLUMNS, "sc:Integer")


def _describe_tars(manifest: Manifest) -> tuple[list[Json], list[Json]]:
    """Return a file set and a record set for each column of the tar shards, keyed by the pair's id."""
    within = {"containedIn": [{"@id": shard.path} for shard in manifest.shards]}
    file_sets, record_sets = [], []
    for column, data_type in _column_types(manifest).items():
        name = column.partition(".")[0]
        media_type = "image/png" if data_type == _IMAGE else "text/plain"
        file_sets.append(_file_set(f"{name}_files", media_type, f"*.{column}") | within)
        files = {"fileSet": {"@id": f"{name}_files"}}
        pair_id = files | {"extract": {"fileProperty": "filename"}, "transform": {"regex": r"^([^.]+)\..*$"}}
        content = files | {"extract": {"fileProperty": "content"}}
        record_sets.append(_record_set(name, {"id": ("sc:Text", pair_id), "value": (data_type, content)}))
    return file_sets, record_sets


def _describe_parquet(manifest: Manifest) -> tuple[list[Json], list[Json]]:
    """Return one file set and one record set for all the Parquet shards."""
    shards = {"fileSet": {"@id": "shards"}}
    fields = {"id": ("sc:Text", shards | {"extract": {"column": "__key__"}})}
    for column, data_type in _column_types(manifest).items():
        source: Json = shards | {"extract": {"column": column}}
        if data_type == _IMAGE:
            source["transform"] = {"jsonPath": "bytes"}
        fields[column.partition(".")[0]] = data_type, source
    return [_file_set("shards", _MEDIA_TYPES["parquet"], "**/*.parquet")], [_record_set("pairs", fields)]
