"""`run`: from the name of a dataset and an encoder to a submission."""

from collections.abc import Iterable

from compbench.baselines.encoders import EncoderLike
from compbench.baselines.probing.probe import run_readout
from compbench.baselines.readouts.registry import load_readout
from compbench.baselines.readouts.task import Readout
from compbench.benchmark.datasets.dataset import Dataset
from compbench.benchmark.datasets.suites import Suite
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.errors import CompbenchError
from compbench.utils.files import PathLike
from compbench.workflows.targets import expand_targets, open_targets


def run(
    dataset: Dataset | Suite | PathLike,
    encoder: EncoderLike,
    readout: Readout | str | None = None,
    *,
    seeds: int | None = None,
    folds: Iterable[str] | None = None,
    data: PathLike = "data",
    method: str | None = None,
    batch_size: int | None = None,
) -> Submission:
    """Train a readout on an encoder's frozen tokens, and predict the test pairs. Nothing is saved.

    It is safe inside a training loop: the model, the random generators and torch's settings are left as they were.

    Args:
        dataset: A dataset, its name in `data`, its folder, or a suite of one dataset such as `core-lite`. A built-in
            dataset that is missing and needs no download is generated.
        encoder: Anything that `load_encoder` takes or returns.
        readout: A name, or a readout of your own. The default is the suite's, `standard` for a furniture dataset, and
            otherwise `so-opf`.
        seeds: The number of fits of each fold. The default is the suite's, or 3.
        folds: The folds to train. The default is all.
        data: The folder that holds the datasets.
        method: The name of the entry. The default names the encoder and the readout.
        batch_size: Images in each forward pass. The default is 4 on a CPU and 64 on a GPU.

    Example:
        >>> compbench.score(compbench.run("core-lite", "facebook/dinov2-small")).score
    """
    requests = expand_targets([dataset])
    if len(requests) > 1:
        raise CompbenchError(f"{dataset} has {len(requests)} datasets. Use `compbench.sweep` to run them all.")
    chosen = None if readout is None else load_readout(readout)
    (target,) = open_targets(requests, data)
    return run_readout(
        target.dataset,
        encoder,
        chosen or target.readout,
        seeds=target.seeds if seeds is None else seeds,
        folds=folds,
        method=method,
        batch_size=batch_size,
    )
