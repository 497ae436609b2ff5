"""Comparisons that leave out start-up. Each prints the seconds that ours and the baseline take.

Usage: in_process.py loader|encoding|fits DATASET_FOLDER
"""

import os
import sys
import tempfile
import time

import numpy as np

import compbench

ENCODER = "facebook/dinov2-small"


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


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

    from compbench.baselines.features import extract_features

    pairs = [pair for split in ("train", "validation", "test") for pair in dataset.pairs(split)]
    images = [pair.edited for pair in pairs] + [pair.source for pair in pairs if pair.support == pair.operation == 0]
    encoder = compbench.load_encoder(ENCODER)
    model = transformers.AutoModel.from_pretrained(ENCODER).to(encoder.device)

    @torch.no_grad()
    def plain():
        for batch in torch.from_numpy(np.stack(images)).split(16):
            model(batch.to(encoder.device).permute(0, 3, 1, 2) / 127.5 - 1).last_hidden_state.cpu()

    with tempfile.TemporaryDirectory() as os.environ["COMPBENCH_CACHE"]:
        return seconds(lambda: extract_features(dataset, encoder)), seconds(plain)


def fits(dataset, seeds=3, sampled=4):
    """The baseline trains a few of the fits one by one, and is scaled to all of them."""
    from compbench.baselines.readouts import READOUTS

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


if __name__ == "__main__":
    print(*{"loader": loader, "encoding": encoding, "fits": fits}[sys.argv[1]](compbench.open_dataset(sys.argv[2])))
