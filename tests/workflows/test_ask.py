"""Asking vision-language models: scripted ones, ones behind a server, and real ones."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter

import msgspec
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from mock_endpoint import completion, failure, serving_model
from typer.testing import CliRunner

import compbench
from compbench.baselines.vlm import endpoint, image_cache
from compbench.baselines.vlm.local import LocalModel
from compbench.baselines.vlm.question import PHRASES, Question
from compbench.baselines.vlm.selection import balanced_order
from compbench.cli import app
from compbench.generators.operations import OPERATIONS
from helpers import COMMAND, ROOT, build, code_blocks, recipe_like, run_example, wait_until

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
KEY = "sk-not-a-real-key-0123456789"


class Oracle:
    """Recognises a pair by its pixels, and looks for the option that describes it. It keeps its chats."""

    def __init__(self, dataset):
        self.grid, self.chats, self.pairs = dataset.grid, [], {}
        for split in ("train", "test"):
            self.pairs |= {(p.source.tobytes(), p.edited.tobytes()): (split, p) for p in dataset.pairs(split)}

    def find(self, message):
        return self.pairs[tuple(image.tobytes() for image in message.images)]

    def letter(self, message):
        _, pair = self.find(message)
        option = f"The {self.grid.supports[pair.support]} {PHRASES[self.grid.operations[pair.operation]]}."
        return re.search(rf"^(\w+)\. {option}$", message.text, re.MULTILINE)[1]

    def __call__(self, chat):
        self.chats.append(chat)
        return self.letter(chat[-1])


@pytest.fixture(autouse=True)
def _fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(endpoint, "FIRST_WAIT_SECONDS", 0.001)
    for variable in ("COMPBENCH_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def oracle(dataset):
    return Oracle(dataset)


@pytest.fixture
def server(oracle):
    with serving_model(oracle) as server:
        yield server


@pytest.fixture
def ask_server(dataset, server):
    def ask(limit=9, concurrency=1, max_tokens=None, **options):
        model = compbench.ModelSpec("served", server.url, concurrency, max_tokens)
        (result,) = compbench.ask(dataset, model, limit=limit, **options)
        return compbench.score(result.submission)

    return ask


def scored(dataset, model, **options):
    return compbench.score(compbench.ask(dataset, model, **options)[0].submission)


def test_a_model_that_knows_the_answers_scores_1(dataset, oracle):
    result = scored(dataset, oracle)
    assert (result.kind, result.accuracy, result.answered, result.complete) == ("zero-shot", 1, 1, True)
    assert [len(chat) for chat in oracle.chats] == [1] * 135


@pytest.mark.parametrize("letter", "AEI")
def test_a_position_bias_scores_chance(letter, dataset):
    result = scored(dataset, lambda chat: letter, seeds=6)
    assert result.accuracy == pytest.approx(1 / 9, abs=0.035)
    assert (result.answered, result.repeats) == (1, 6)


@pytest.mark.parametrize("lines", ["", "held_out = 3", "random_split = true"])
def test_examples_are_right_and_never_of_a_held_out_cell(lines, source_inputs, tmp_path):
    dataset = build(recipe_like("shapes3d", tmp_path, lines), tmp_path, source_inputs["shapes3d"], scenes=10)
    oracle = Oracle(dataset)

    def knows_only_its_examples(chat):
        shown = set()
        for question, answer in zip(chat[:-1:2], chat[1::2], strict=True):
            split, pair = oracle.find(question)
            assert (split, answer.role, answer.text) == ("train", "assistant", f"Answer: {oracle.letter(question)}")
            shown.add(pair[-2:])
        assert len(chat) == 2 * 12 + 1
        return oracle(chat) if oracle.find(chat[-1])[1][-2:] in shown else None

    result = scored(dataset, knows_only_its_examples, shots=12, limit=9)
    assert (result.kind, result.held_out, result.missing_folds) == ("few-shot", 0, [])
    assert result.seen == 1 or "random" in lines


def test_folds_with_the_same_examples_share_their_questions(dataset, oracle):
    result = scored(dataset, oracle, shots=2)
    assert (result.score, result.complete, len(result.seeds)) == (1, True, 9)
    assert len(oracle.chats) == 3 * 135


def test_the_blind_control_gets_the_same_text_and_no_images(dataset, oracle):
    chats = []
    compbench.ask(dataset, oracle, shots=1, limit=4)
    result = scored(dataset, chats.append, shots=1, limit=4, blind=True, method="blind")
    assert chats == [[message._replace(images=()) for message in chat] for chat in oracle.chats]
    assert (result.answered, result.about["control"]) == (0, True)


@given(st.integers(1, 135), st.integers(0, 1000))
def test_a_sample_is_balanced(dataset, limit, seed):
    test = dataset.pairs("test")
    sample = test.select(balanced_order(test, seed)[:limit])
    assert len(set(sample.ids)) == limit
    for values, count in ((sample.cells, 9), (sample.supports, 3), (sample.operations, 3)):
        assert np.ptp(np.bincount(values, minlength=count)) <= 1
    assert len(set(sample.scenes)) >= min(limit, 9)


def test_a_private_test_is_asked_without_its_key(source_inputs, tmp_path):
    private = build(
        recipe_like("shapes3d", tmp_path, "private_test = true"), tmp_path, source_inputs["shapes3d"], scenes=40
    )
    keyless = compbench.open_dataset(private.folder, key=tmp_path / "absent.json")
    (result,) = compbench.ask(keyless, lambda chat: "A", shots=1, limit=5, out="out")
    assert compbench.score(result.path, private.folder).test_pairs == 5


def test_the_question_is_the_documented_one_and_mentions_what_to_ignore(dataset, with_options):
    text = Question(dataset.manifest, "p0", 0).text
    opening, *_, closing = code_blocks("docs/how-to/vlm.md", "text")[0].splitlines()
    assert (text.splitlines()[0], text.splitlines()[-1]) == (opening, closing)
    both = Question(with_options("photograph-both").manifest, "p0", 0).text.splitlines()[0]
    added = both.removeprefix(opening.removesuffix("What changed?")).removesuffix(" What changed?")
    page = " ".join((ROOT / "docs/how-to/vlm.md").read_text("utf-8").split())
    assert [sentence in page for sentence in added.split(". ")] == [True] * 4
    assert PHRASES.keys() == OPERATIONS.keys()
    assert all(f"`{name}` | {phrase}" in page for name, phrase in PHRASES.items())


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *((reply, "B") for reply in ("B", " b.\n", "(B)", "**B**", "Option B", "Answer: B", "**Answer:** (B)")),
        *((reply, "B") for reply in ("B. It is plain.", "The answer is B because", r"So $\boxed{B}$", "A chair.\nB")),
        ("<think>The answer is C.</think>B", "B"),
        ("Answer: C? No. Final answer: B", "B"),
        ("The correct option is I.", "I"),
        ("Answer: A\nA wall is striped.", "A"),
        ("I think that {C}.", "C"),
        ("A. {A}\nB. {B}\nAnswer: B", "B"),
        *((reply, None) for reply in ("", "I cannot see.", "I'm sorry.", "A chair moved.", "Z", "No", "<think>B")),
        *((reply, None) for reply in ("Answer: B or C", "Answer: I cannot tell", "A. {A}\nB. {B}", "{A}, or {B}")),
    ],
)
def test_a_reply_counts_only_if_it_clearly_chooses_one_option(reply, letter, dataset):
    question = Question(dataset.manifest, "p0", 0)
    for label, option in zip(question.letters, question.options, strict=True):
        reply = reply if "boxed" in reply else reply.replace(f"{{{label}}}", option.lower())
    assert question.read(reply) == (letter and question.cells[question.letters.index(letter)])


def test_a_large_grid_has_labels_of_two_letters(dataset):
    manifest = msgspec.structs.replace(dataset.manifest, supports=tuple(f"thing_{n}" for n in range(16)))
    question = Question(manifest, "p0", 0)
    assert (question.letters[0], question.letters[-1]) == ("AA", "BV")
    assert [question.read(question.reply_for(cell)) for cell in range(48)] == list(range(48))
    assert question.read("I think the thing 1 changed hue") == manifest.grid.cell_index("thing_1-hue")


def test_requests_are_concurrent_bounded_and_never_repeated(server, ask_server):
    server.delay = 0.05
    assert ask_server(limit=12, concurrency=3).accuracy == 1
    assert (server.most_open, {request["path"] for request in server.requests}) == (3, {"/v1/chat/completions"})
    server.delay = 0
    assert ask_server(limit=None, concurrency=3).accuracy == 1
    assert len(server.requests) == 135
    server.model = lambda chat: "I cannot."
    assert ask_server().answered == 1
    assert ask_server(refresh=True).answered == ask_server().answered == 0
    assert len(server.requests) == 135 + 9


@pytest.mark.parametrize(
    "fault",
    [
        *(failure(status) for status in (408, 409, 429, 500, 503)),
        (502, "<html>Bad gateway</html>", {}),
        (200, '{"choices": [{"mess', {}),
        (200, {"error": {"message": "Overloaded"}}, {}),
        (200, {"choices": []}, {}),
        completion("A", "abort"),
        "hang up",
    ],
)
def test_a_passing_fault_is_retried(fault, server, ask_server):
    server.script = [None, fault, fault]
    assert ask_server().accuracy == 1
    assert len(server.requests) == 11


@pytest.mark.parametrize("header", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
def test_every_thread_waits_as_long_as_the_server_asks(header, server, ask_server):
    server.script, server.delay = [failure(429, header)], 0.05
    assert ask_server(concurrency=2).accuracy == 1
    start = server.requests[0]["at"]
    assert sum(request["at"] < start + 0.3 for request in server.requests) <= 3


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([failure(401, message=f"Incorrect API key: {KEY}")], r"401: Incorrect API key: \[key\]. Check the key"),
        ([failure(400, message="Too many images")], "400: Too many images"),
        ([failure(404)], "ends in /v1"),
        ([failure(307, {"Location": "/elsewhere"})], "307"),
        ([failure(429, type="insufficient_quota", code="credit_balance_exhausted")], "429"),
        ([failure(429, {"Retry-After": "86400"})], "86,400 seconds"),
        ([failure(503)] * endpoint.MAX_ATTEMPTS, "503.*tried 8 times"),
        ([completion("<think>Let me see", "length")], "--max-tokens"),
    ],
)
def test_a_lasting_fault_is_no_answer_and_the_run_resumes(faults, message, server, ask_server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    server.script = [None] * 4 + faults
    with pytest.raises(compbench.CompbenchError, match=f"{message}.*resumes"):
        ask_server(out="out")
    assert not list(tmp_path.glob("out/*/*"))
    assert ask_server(out="out").accuracy == 1
    assert Counter(request["key"] for request in server.requests) == {f"Bearer {KEY}": 9 + len(faults)}
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) == 10
    assert not any(KEY in text or server.url in text for text in written)


def test_open_requests_are_kept_after_a_failure(server, ask_server):
    server.script, server.delay = [failure(400)], 0.05
    with pytest.raises(compbench.CompbenchError, match="400"):
        ask_server(limit=30, concurrency=4)
    assert len(server.requests) < 12
    server.delay = 0
    assert ask_server(limit=30, concurrency=4).accuracy == 1
    assert len(server.requests) == 31


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(how, dataset, server, ask_server, tmp_path):
    server.delay = 0.02
    options = ["--model", "served", "--endpoint", server.url, "--limit", "60", "--concurrency", "2"]
    with subprocess.Popen([*COMMAND, "ask", dataset.folder, *options], stderr=subprocess.PIPE) as process:
        wait_until(lambda: len(server.requests) >= 10)
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.glob("submissions/*/*"))
    next(tmp_path.glob("cache/replies/*/[!.]*")).write_bytes(b"")
    server.delay = 0
    assert ask_server(limit=60).accuracy == 1
    assert len(server.requests) <= 61 + (2 if how == signal.SIGKILL else 0)


def test_a_refusal_is_an_empty_answer(server, ask_server):
    server.script = [completion(None), completion("", "content_filter"), completion([{"type": "text", "text": "No."}])]
    assert ask_server().answered == pytest.approx(6 / 9)


def test_settings_that_a_reasoning_model_refuses_are_adapted(server, ask_server):
    server.script = [failure(400, param="max_tokens"), failure(400, param="temperature")]
    assert ask_server(max_tokens=50).accuracy == 1
    first, last = server.requests[0], server.requests[-1]
    assert (first["temperature"], first["max_tokens"], last["max_completion_tokens"]) == (0, 50, 50)
    assert last.keys().isdisjoint(["temperature", "max_tokens"])


def test_openais_key_goes_only_where_it_belongs(server, ask_server, monkeypatch):
    monkeypatch.setattr(endpoint, "OPENAI_KEY_HOSTS", ())  # The server now stands for anyone's.
    for variable, value in (("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", server.url), ("COMPBENCH_API_KEY", "own")):
        monkeypatch.setenv(variable, value)
        ask_server(limit=1, refresh=True)
    assert [request["key"] for request in server.requests] == [None, f"Bearer {KEY}", "Bearer own"]


def test_a_suite_is_saved_skipped_and_never_overwritten(dataset, server, tmp_path):
    def ask(*options):
        arguments = ["ask", "mine.toml", "--model", "org/served", "--endpoint", server.url, *options]
        return CliRunner().invoke(app, [*arguments, "--data", str(dataset.folder)], catch_exceptions=False).stdout

    (tmp_path / "mine.toml").write_text('datasets = ["shapes3d"]')
    assert "INCOMPLETE" in ask("--limit", "9")
    assert "INCOMPLETE" not in ask() == ask()
    ask("--seeds", "2")
    files = sorted(path.name for path in tmp_path.glob("submissions/shapes3d/*"))
    assert files == ["org_served.json", "org_served_9_pairs.json", "org_served_run_2.json"]
    (suite,) = compbench.rank("submissions", dataset.folder, suites=["mine.toml"]).suites
    assert [(entry.method, entry.score) for entry in suite.ranked] == [("org/served", 1), ("org/served (run 2)", 1)]
    (tmp_path / "mine.json").write_text("precious")
    with pytest.raises(compbench.CompbenchError, match="already exists"):
        ask("--out", "mine.json", "--blind")
    assert len(server.requests) == 2 * 135


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": -1}, "--shots must be"),
        ({"shots": 250}, "has only 240 training pairs"),
        ({"limit": 0}, "--limit must be"),
        ({"method": "two\nlines"}, "one line"),
        ({"concurrency": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused_before_anything_is_asked(options, message, server, ask_server):
    with pytest.raises(compbench.CompbenchError, match=message):
        ask_server(**options)
    assert not server.requests


def test_a_bad_address_is_refused_without_repeating_it(dataset, server):
    for url in (server.url.removeprefix("http://"), server.url.replace("//", f"//me:{KEY}@"), ""):
        with pytest.raises(compbench.CompbenchError, match="--endpoint must") as error:
            compbench.ask(dataset, compbench.ModelSpec("served", url))
        assert KEY not in str(error.value)


def test_an_endpoint_needs_no_torch(dataset, server):
    call = f"compbench.ask({str(dataset.folder)!r}, compbench.ModelSpec('served', {server.url!r}), limit=1)"
    subprocess.run(
        [sys.executable, "-c", f"import sys, compbench; {call}; assert 'torch' not in sys.modules"], check=True
    )
    assert len(server.requests) == 1


def test_the_tutorial(tmp_path):
    (tmp_path / "guess.py").write_text(code_blocks("docs/how-to/vlm.md", "python")[0])
    output = run_example(tmp_path, "sh", "-ec", code_blocks("docs/how-to/vlm.md", "sh")[1])
    (board,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["boards"]
    seeing, blind = board["ranked"]
    assert (seeing["support_accuracy"] > 0.9, blind["control"], board["kind"]) == (True, True, "zero-shot")
    assert "A - B" in output


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    """SmolVLM's architecture and tokenizer, with small random weights."""
    folder = tmp_path_factory.mktemp("tiny")
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    real = transformers.AutoConfig.from_pretrained(SMOLVLM)
    config = transformers.Idefics3Config(
        vision_config=small | {"image_size": 64, "patch_size": 16, "initializer_range": 0.5},
        text_config=small | {"vocab_size": real.text_config.vocab_size, "initializer_range": 0.5},
        image_token_id=real.image_token_id,
        pad_token_id=2,
    )
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    processor.image_seq_len, processor.image_processor.max_image_size = 4, {"longest_edge": 64}
    processor.save_pretrained(folder)
    return folder


def test_likelihoods_are_those_of_the_plain_model(tiny_model, dataset, monkeypatch):
    monkeypatch.setattr(image_cache, "MAX_IMAGES", 2)
    model = LocalModel(str(tiny_model), torch.device("cpu"), "float32")
    plain = transformers.AutoModelForImageTextToText.from_pretrained(tiny_model)
    processor = transformers.AutoProcessor.from_pretrained(tiny_model)
    passes = []
    model._model.register_forward_hook(lambda *_: passes.append(1))
    for pair in dataset.pairs("test")[:3]:
        images, labels = [pair.source, pair.edited], ["A", "B", "QZJX"]
        prompt = "<|im_start|>User:<image><image>Which?<end_of_utterance>\nAssistant: Answer:"
        start = processor(text=prompt, images=images, do_image_splitting=False, return_tensors="pt")

        def likelihood(text, start=start):
            tokens = processor.tokenizer.encode(text, add_special_tokens=False)
            ids = torch.cat([start["input_ids"], torch.tensor([tokens])], dim=1)
            logits = plain(input_ids=ids, pixel_values=start["pixel_values"]).logits[0, -len(tokens) - 1 : -1]
            return logits.log_softmax(1)[range(len(tokens)), tokens].sum()

        expected = [torch.logaddexp(likelihood(label), likelihood(f" {label}")).item() for label in labels]
        chat = [compbench.Message("user", "Which?", images)]
        assert model.log_likelihoods(chat, labels) == pytest.approx(expected, abs=1e-3)
    passes.clear()
    model.reply(chat, list("ABCDEFGHIJKLMNOP"))
    assert len(passes) == 1


def test_a_local_model_always_answers_and_is_known_by_its_weights(tiny_model, dataset, monkeypatch):
    result = scored(dataset, str(tiny_model), shots=1, limit=3)
    assert (result.answered, result.method) == (1, f"{tiny_model.name} (1-shot)")
    assert str(tiny_model) not in str(result.about)
    monkeypatch.setattr(LocalModel, "reply", lambda *_: "")
    assert scored(dataset, str(tiny_model), shots=1, limit=3).answered == 1
    changed = transformers.AutoModelForImageTextToText.from_pretrained(tiny_model)
    changed.lm_head.weight.data += 1
    changed.save_pretrained(tiny_model)
    assert scored(dataset, str(tiny_model), shots=1, limit=3).answered == 0


def test_a_real_model_chooses_by_what_it_sees():
    model = LocalModel(SMOLVLM, torch.device("cpu"))
    text = (
        'What colour is this?\nA. Green.\nB. Blue.\nC. Red.\nReply with "Answer:" and the letter of the correct option.'
    )
    red, blue = (np.full((64, 64, 3), colour, np.uint8) for colour in ((220, 0, 0), (0, 0, 220)))
    assert [model.reply([compbench.Message("user", text, [image])], "ABC") for image in (red, blue)] == ["C", "B"]
