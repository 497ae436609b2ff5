"""The `run` function, which evaluates one encoder on one dataset."""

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
    """Train a readout on an encoder's frozen tokens, and predict the test pairs.

    Nothing is saved. It is safe to call inside a training loop: the model, the random generators and torch's settings
    are left as they were. For several datasets, encoders or layers, use `sweep`.

    Args:
        dataset: A dataset, its name in `data`, its folder, or a suite of one dataset such as `core-lite`. A missing
            built-in dataset is generated, unless it needs a download.
        encoder: Anything that `load_encoder` takes or returns, such as a Hugging Face name or an `nn.Module`.
        readout: The name of a readout, or a `Readout` of your own. The default is the suite's readout. Outside a suite,
            it is `standard` for a furniture dataset and `so-opf` for any other.
        seeds: The number of training seeds for each fold. The default is the suite's number, or 3.
        folds: The names of the folds to train. The default is all of them.
        data: The folder that holds the datasets.
        method: The name on the leaderboard. The default names the encoder and the readout.
        batch_size: The number of images in each forward pass. The default is 4 on a CPU and 64 on a GPU.

    Returns:
        The predictions of every fit, ready for `score`.

    Example:
        >>> submission = compbench.run("mujoco", "pixels", "retrieval", seeds=1)
        >>> result = compbench.score(submission)
        >>> result.method, result.complete
        ('pixels + retrieval', True)
    """
    requests = expand_targets([dataset])
    if len(requests) > 1:
        raise CompbenchError(f"{dataset} has {len(requests)} datasets. Use `compbench.sweep` to run them all.")
    chosen = None if readout is None else load_readout(readout)
    (target,) = open_targets(requests, data)
    return run_readout(
        target.dataset,
        encoder,
        chosen or target.default_readout,
        seeds=target.default_seeds if seeds is None else seeds,
        folds=folds,
        method=method,
        batch_size=batch_size,
    )
