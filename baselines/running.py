"""`run`: from an encoder to a submission."""

from collections.abc import Iterable

from compbench import __version__
from compbench.baselines.encoders import EncoderLike, as_encoder
from compbench.baselines.readouts.registry import load_readout
from compbench.baselines.readouts.task import Readout
from compbench.baselines.tasks import make_tasks
from compbench.benchmark.catalog import as_dataset
from compbench.benchmark.dataset import Dataset
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import PathLike
from compbench.benchmark.submission import Submission


def run(
    dataset: Dataset | PathLike,
    encoder: EncoderLike,
    readout: Readout | str = "so-opf",
    *,
    seeds: int = 3,
    folds: Iterable[str] | None = None,
    data: PathLike = "data",
    method: str | None = None,
) -> Submission:
    """Train the readout on the encoder's frozen tokens, for each seed and every fold, or those named.

    `dataset` is a name in the folder `data`, or a folder. `encoder` is anything that `load_encoder` takes or gives.
    """
    dataset, readout, encoder = as_dataset(dataset, data), load_readout(readout), as_encoder(encoder)
    about = {
        "encoder": encoder.name,
        "readout": readout.name,
        "supervision": readout.supervision,
        "training_data": "the fold's train split",
        "precision": encoder.precision,
        "compbench": __version__,
    }
    submission = Submission(dataset, method or f"{encoder.name} + {readout.name}", about)
    names, tasks = zip(*make_tasks(dataset, encoder, readout.supervision, seeds, folds), strict=True)
    predictions = list(readout.predict(tasks))
    if len(predictions) != len(tasks):
        raise CompbenchError(f"the readout {readout.name} gave {len(predictions)} predictions for {len(tasks)} tasks.")
    ids = dataset.pairs("test").ids
    for held_out, task, (support, operation) in zip(names, tasks, predictions, strict=True):
        submission.add(held_out, ids, support, operation, seed=task.seed)
    return submission
