"""Measurements of encoding and training on a suite. Each prints one JSON object.

Usage: suite_runs.py run|plain|layers|depth|resident SUITE DATA_FOLDER ENCODER
"""

import json
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from timing import empty_cache, seconds

import compbench
from compbench.baselines.features import split_features as features
from compbench.baselines.features.extraction import EAGER_SPLITS, FeatureExtractor
from compbench.baselines.features.split_images import SplitImages
from compbench.baselines.probing.probe import Probe
from compbench.baselines.probing.tasks import make_tasks
from compbench.baselines.readouts.registry import load_readout

SAMPLED_IMAGES, PLAIN_BATCH = 96, 16


def _datasets(suite, data):
    return [compbench.open_dataset(f"{data}/{name}") for name in suite.datasets]


def _sampled_images(suite, data):
    return [pair.edited for pair in _datasets(suite, data)[0].pairs("train")[:SAMPLED_IMAGES]]


def run(suite, data, encoder):
    """Run the suite as `compbench run` does. Give the seconds spent encoding, and the number of distinct images."""
    spent, keys, encode = [], set(), FeatureExtractor._encode_split

    def timed(extractor, dataset, split):
        spent.append(seconds(lambda: encode(extractor, dataset, split)))
        keys.update(extractor._split(dataset, split).keys)

    with mock.patch.object(FeatureExtractor, "_encode_split", timed):
        results = compbench.sweep(suite, encoder, data=data)
    assert not results.failures, results.failures
    return {"encoding": sum(spent), "images": len(keys), "precision": results.submissions[0].about["precision"]}


def plain(suite, data, encoder):
    """Extrapolate a float32 transformers loop from a sample of the images, and fits one by one from one per dataset.

    The loop is not charged for decoding images, for storing tokens or for images that the datasets share. It
    matches each dataset's tokens once, and not again for each fit.
    """
    import transformers

    loaded, readout, datasets = compbench.load_encoder(encoder), load_readout(suite.readout), _datasets(suite, data)
    model = transformers.AutoModel.from_pretrained(encoder).to(loaded.device)
    sample = torch.from_numpy(np.stack(_sampled_images(suite, data)))

    @torch.no_grad()
    def encode(images):
        for batch in images.split(PLAIN_BATCH):
            model(batch.to(loaded.device).permute(0, 3, 1, 2) / 127.5 - 1).last_hidden_state.cpu()

    def train_one_by_one(dataset):
        tasks, matched = _tasks(dataset, loaded, readout, suite.seeds), {}

        def match_once(scenes):
            if (key := scenes.positions.tobytes()) not in matched:
                matched[key] = readout.batches(scenes)
            return matched[key]

        first, later = (seconds(lambda: replace(readout, batches=match_once).predict(tasks[:1])) for _ in range(2))
        return first + (len(tasks) - 1) * later

    encode(sample[:PLAIN_BATCH])  # The first batch is slower.
    images = {key for dataset in datasets for split in EAGER_SPLITS for key in SplitImages(dataset.pairs(split)).keys}
    return {
        "encoding": len(images) / len(sample) * seconds(lambda: encode(sample)),
        "training": sum(map(train_one_by_one, datasets)),
    }


def layers(suite, data, encoder):
    """Time all blocks' outputs in one sweep, and in separate runs, for `retrieval` and for the suite's readout.

    The sweep with `retrieval` is timed whole. A run's time is linear in its layer, so the separate runs are
    extrapolated from the first and the last. For the other readout, one layer's extra training is added for each.
    """
    depth = compbench.load_encoder(encoder).n_layers  # This also takes the imports out of the times.

    def sweep(readout, *layers):
        return seconds(lambda: compbench.sweep(suite, encoder, readout, layers=layers, data=data))

    with empty_cache():
        together = sweep("retrieval", *range(1, depth + 1))
    with empty_cache():
        separate = depth * (sweep("retrieval", 1) + sweep("retrieval", depth)) / 2
        extra = depth * (sweep(suite.readout, depth) - sweep("retrieval", depth))
    return {"depth": depth, "retrieval": [together, separate], suite.readout: [together + extra, separate + extra]}


def depth(suite, data, encoder):
    """Time encoding a sample up to the middle layer, and up to the last."""
    loaded, images = compbench.load_encoder(encoder), _sampled_images(suite, data)
    batches = [images[start : start + PLAIN_BATCH] for start in range(0, len(images), PLAIN_BATCH)]

    def encode(layer):
        return seconds(lambda: [loaded.encode(batch, [layer]) for batch in batches])

    loaded.encode(batches[0], [loaded.n_layers])  # The first batch is slower.
    return {"depth": loaded.n_layers, "middle": encode(loaded.n_layers // 2), "last": encode(loaded.n_layers)}


def resident(suite, data, encoder):
    """Time training with the tokens kept on the device, and with each batch read from the cache again."""
    loaded, readout, dataset = compbench.load_encoder(encoder), load_readout(suite.readout), _datasets(suite, data)[0]

    def train(budget):
        tasks = _tasks(dataset, loaded, readout, suite.seeds)
        with mock.patch.object(features, "device_budget", return_value=budget):
            return seconds(lambda: readout.predict(tasks))

    return {"device": str(loaded.device), "resident": train(sys.maxsize), "reread": train(0)}


def _tasks(dataset, encoder, readout, seeds):
    encoder.prepare(dataset.manifest.size)
    layer = Probe(encoder, readout, None, seeds).layer
    tokens = FeatureExtractor(encoder, [layer]).features(dataset, layer)
    return [task for _, task in make_tasks(dataset, encoder, readout.supervision, seeds, None, tokens)]


if __name__ == "__main__":
    measurements = {each.__name__: each for each in (run, plain, layers, depth, resident)}
    name, suite, data, encoder = sys.argv[1:]
    print(json.dumps(measurements[name](compbench.load_suite(suite), data, encoder)))
