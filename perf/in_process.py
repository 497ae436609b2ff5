"""Comparisons that leave out start-up. Each prints the seconds that ours and the baseline take.

Usage: in_process.py loader|encoding|fits|retrieval|slots DATASET_FOLDER ENCODER
"""

import sys
from unittest import mock

import numpy as np
from timing import empty_cache, seconds

import compbench

ENCODER = sys.argv[3]


def loader(dataset):
    import datasets

    fold = dataset.folds[4]
    stream = datasets.load_dataset(str(dataset.folder), fold.held_out, streaming=True)["train"].shuffle(seed=0)
    images = ("source.png", "edited.png", "regions.png")
    return (
        seconds(lambda: [pair.edited.shape for pair in fold.train.shuffled(0)]),
        seconds(lambda: [np.asarray(row[name]).shape for row in stream for name in images]),
    )


def encoding(dataset):
    """The baseline encodes the same distinct images, 16 at a time, and is not charged for decoding them."""
    import torch
    import transformers

    from compbench.baselines.features.extraction import extract_features

    pairs = [pair for split in ("train", "test") for pair in dataset.pairs(split)]
    images = [pair.edited for pair in pairs] + [pair.source for pair in pairs if pair.support == pair.operation == 0]
    encoder = compbench.load_encoder(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER).to(encoder.device)

    @torch.no_grad()
    def plain():
        for batch in torch.from_numpy(np.stack(images)).split(16):
            model(batch.to(encoder.device).permute(0, 3, 1, 2) / 127.5 - 1).last_hidden_state.cpu()

    with empty_cache():
        return seconds(lambda: extract_features(dataset, encoder)), seconds(plain)


def fits(dataset, seeds=3, sampled=4):
    """The baseline trains a few of the fits one by one, and is scaled to all of them."""
    from compbench.baselines.readouts.registry import READOUTS

    readout, times = READOUTS["so-opf"], []

    class BothWays:
        name, supervision = readout.name, readout.supervision

        def predict(self, tasks):
            together, alone, step = [], [], len(tasks) // sampled + 1
            times.append(seconds(lambda: together.extend(readout.predict(tasks))))
            one_by_one = seconds(lambda: alone.extend(readout.predict([task])[0] for task in tasks[::step]))
            times.append(one_by_one * len(tasks) / len(alone))
            agreement = (np.array(together[::step]) == np.array(alone)).all(axis=1).mean()
            assert agreement > 0.99, f"only {agreement:.1%} of the predictions are the same"
            return together

    compbench.run(dataset, ENCODER, BothWays(), seeds=seeds)
    return times


def _tasks(dataset):
    from compbench.baselines.probing.tasks import make_tasks

    return [task for _, task in make_tasks(dataset, compbench.load_encoder(ENCODER), "axis labels", 1, None)]


def retrieval(dataset):
    """The baseline embeds each fit's pairs by themselves, and has scikit-learn find the neighbours."""
    from sklearn.neighbors import KNeighborsClassifier
    from torch.nn.functional import layer_norm

    def embedded(examples):
        source, edited = examples.tokens(slice(None))
        weights = (edited - source).square().sum(dim=-1, keepdim=True)
        parts = (layer_norm(part, part.shape[-1:]) for part in (source, edited - source))
        return [((weights * part).sum(dim=1) / weights.sum(dim=1)).numpy() for part in parts]

    def plain():
        for task in tasks:
            axes = task.label_axes[task.train.labels].T
            for gallery, queries, values in zip(embedded(task.train), embedded(task.test), axes, strict=True):
                mean = gallery.mean(axis=0)
                KNeighborsClassifier(1, metric="cosine").fit(gallery - mean, values).predict(queries - mean)

    tasks = _tasks(dataset)
    return seconds(lambda: compbench.Retrieval().predict(tasks)), seconds(plain)


def slots(dataset):
    """The baseline is the same model decoding every patch, as is usual."""
    from compbench.baselines.companions.slot_contrast import training

    task = _tasks(dataset)[0]
    with mock.patch.object(training, "STEPS", min(50, training.STEPS)):
        training.train_slots(task)  # Loads the optimiser's code.
        ours = seconds(lambda: training.train_slots(task))
        with mock.patch.object(training, "DECODED_PATCHES", task.train.features.token_shape[0]):
            return ours, seconds(lambda: training.train_slots(task))


if __name__ == "__main__":
    comparisons = {each.__name__: each for each in (loader, encoding, fits, retrieval, slots)}
    print(*comparisons[sys.argv[1]](compbench.open_dataset(sys.argv[2])))
