"""The entry point of scoring, which chooses the scorer for a submission's kind."""

from compbench.benchmark.scoring.by_name import NamedResult, ScoredAnswers
from compbench.benchmark.scoring.by_slot import Result, ScoredFits
from compbench.benchmark.submissions.reading import as_submission
from compbench.benchmark.submissions.submission import Submission
from compbench.utils.files import PathLike


def score(submission: Submission | PathLike, data: PathLike = "data") -> Result | NamedResult:
    """Compute a submission's metrics and their 95% confidence intervals.

    Args:
        submission: A submission, or the path of its file. To read a file with options, use `load_submission`.
        data: The folder that holds the dataset, if `submission` is a path.

    Returns:
        A `Result` for a trained readout, or a `NamedResult` for zero-shot or few-shot answers.

    Raises:
        CompbenchError: If the submission is invalid or empty, or its test is private and the answer key is missing.

    Example:
        >>> result = compbench.score("preds.json", data="data")
        >>> result
        <Result of ... on mujoco: score ... (... to ...)>
        >>> result.complete, result.test_pairs
        (True, 54)
        >>> low, high = result.intervals["score"]
        >>> low <= result.score <= high
        True
    """
    return score_submission(as_submission(submission, data)).result()


def score_submission(submission: Submission) -> ScoredFits | ScoredAnswers:
    """Compute the metrics of every fit on every bootstrap resample, as comparisons and rankings need them."""
    return ScoredFits(submission) if submission.kind == "trained" else ScoredAnswers(submission)
