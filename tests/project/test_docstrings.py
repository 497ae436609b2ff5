"""The public API's docstrings: they are complete, and their examples run."""

import doctest
import inspect
import re
import shutil

import pytest

import compbench

PUBLIC = [name for name in dir(compbench) if not name.startswith("_")]
MAIN = ["Submission", "compare", "generate", "load_encoder", "open_dataset", "rank", "run", "score", "sweep", "verify"]


def documented(name):
    """Yield a public object, and the public methods and properties that compbench gives it."""
    public = getattr(compbench, name)
    yield name, public
    if inspect.isclass(public):
        for base in (base for base in public.__mro__ if base.__module__.startswith("compbench.")):
            for attribute, member in vars(base).items():
                function = getattr(member, "fget", None) or getattr(member, "func", None) or member
                function = getattr(function, "__func__", function)
                if inspect.isfunction(function) and not attribute.startswith("_"):
                    yield f"{name}.{attribute}", member if inspect.isfunction(member) else function


@pytest.mark.parametrize("name", PUBLIC)
def test_arguments_and_results_are_documented(name):
    missing = []
    for label, public in documented(name):
        text = inspect.getdoc(public) or ""
        missing += [] if re.match(r"[^\n]+[.?]$", text, re.MULTILINE) else [f"{label}: a summary sentence"]
        function = vars(public).get("__init__") if inspect.isclass(public) else public
        if inspect.isfunction(function) and function.__module__ != "typing":  # A Protocol gets an __init__.
            signature = inspect.signature(function)
            arguments = [each for each in signature.parameters if each not in ("self", "cls")]
            missing += [
                f"{label}: {each}" for each in arguments if not re.search(rf"^ +\**{each}:", text, re.MULTILINE)
            ]
            if arguments and signature.return_annotation not in (None, "None") and not inspect.isclass(public):
                missing += [] if re.search("^(Returns|Yields):", text, re.MULTILINE) else [f"{label}: its result"]
    assert not missing


def examples(name):
    parser = doctest.DocTestParser()
    texts = ((label, inspect.getdoc(public) or "") for label, public in documented(name))
    return [
        parser.get_doctest(text, {"compbench": compbench}, label, None, 0) for label, text in texts if ">>>" in text
    ]


@pytest.fixture(scope="module")
def example_files(built, tmp_path_factory):
    """What the examples take for granted: `data/mujoco`, and three submissions for it."""
    folder = tmp_path_factory.mktemp("examples")
    dataset = compbench.open_dataset(shutil.copytree(built("mujoco").folder, folder / "data/mujoco"))
    for name, submission in zip(("a", "b", "c"), compbench.simple_baselines(dataset), strict=True):
        submission.save(folder / f"submissions/{name}.json")
    shutil.copy(folder / "submissions/a.json", folder / "preds.json")
    return folder


@pytest.mark.parametrize("name", [name for name in PUBLIC if name in MAIN or examples(name)])
def test_the_examples_run(name, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in examples(name):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
