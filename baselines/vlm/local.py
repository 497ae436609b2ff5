"""A Hugging Face image-text model that runs in this process."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import PIL.Image
import torch
import transformers

from compbench.baselines.encoders.repository import Repository, loading, quietly
from compbench.baselines.encoders.weights import weights_digest
from compbench.baselines.hardware import Precision, fastest_precision, isolated_torch_state
from compbench.baselines.vlm.image_cache import cache_image_features
from compbench.baselines.vlm.question import REPLY_OPENING, Message
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

MIN_LETTER_PROBABILITY = 0.01

Tokens = tuple[int, ...]

logger = logging.getLogger(__name__)


class LocalModel:
    """Any image-text model that has a chat template.

    Args:
        name: Its name on the Hub, or its folder.
        device: Where it runs.
        precision: By default, bfloat16 where the hardware has it.
        trust_remote_code: Let its repository run code of its own.
    """

    concurrency = 1

    @isolated_torch_state()
    def __init__(
        self, name: str, device: torch.device, precision: Precision | None = None, trust_remote_code: bool = False
    ) -> None:
        self._name, precision = name, precision or fastest_precision(device)
        with loading(f"the image-text model {name}"):
            processors: Any = transformers.AutoProcessor
            self._processor = processors.from_pretrained(name, trust_remote_code=trust_remote_code)
            self._model: Any = transformers.AutoModelForImageTextToText.from_pretrained(
                name, trust_remote_code=trust_remote_code, dtype=getattr(torch, precision)
            )
        if not (getattr(self._processor, "chat_template", None) and hasattr(self._processor, "image_processor")):
            raise CompbenchError(f"{name} has no chat template for images, so it cannot take instructions.")
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # Tiles of so small a picture add nothing.
        weights = weights_digest(self._model)
        self.identity = digest(weights, self._processor.to_json_string(), self._processor.chat_template)
        self.about: dict[str, Any] = {
            "choice": "the likeliest option",
            "parameters": self._model.num_parameters(),
            "precision": precision,
            "revision": Repository(name).revision(),
            "weights_sha256": weights,
        }
        self._has_warned = False
        cache_image_features(self._model.to(device).eval())

    def generate(self, chat: Sequence[Message], max_tokens: int) -> str:
        """Continue the chat greedily."""
        inputs = self._inputs(chat)
        tokens = self._run(inputs, max_new_tokens=max_tokens)[0]
        start = 0 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return str(self._processor.decode(tokens[start:], skip_special_tokens=True)).strip()

    def reply(self, chat: Sequence[Message], letters: Sequence[str]) -> str:
        """Return the letter of the most likely option."""
        likelihoods = self.log_likelihoods(chat, letters)
        if any(map(math.isnan, likelihoods)):
            raise CompbenchError(f"{self._name} gives NaN for the options' likelihoods. Try --precision float32.")
        if sum(map(math.exp, likelihoods)) < MIN_LETTER_PROBABILITY and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s is unlikely to reply with any option's letter. If it normally reasons before it answers, its "
                "score will be too low. In that case, run it on a server and pass --endpoint.",
                self._name,
            )
        return letters[likelihoods.index(max(likelihoods))]

    def log_likelihoods(self, chat: Sequence[Message], letters: Sequence[str]) -> list[float]:
        """Return the log-probability of each option's letter after `REPLY_OPENING`, with or without a leading space.

        Letters of one token share one forward pass.
        """
        # Only a decoder's prompt can hold the start of its reply.
        opening = [] if self._model.config.is_encoder_decoder else [Message("assistant", REPLY_OPENING)]
        inputs, spellings = self._inputs([*chat, *opening]), [self._spellings(letter) for letter in letters]
        next_token: dict[Tokens, torch.Tensor] = {}
        for prefix in sorted({tokens[:-1] for each in spellings for tokens in each}, key=len, reverse=True):
            if prefix not in next_token:
                next_token |= self._distributions(inputs, prefix)

        def log_probability(tokens: Tokens) -> float:
            return sum(float(next_token[tokens[:step]][token]) for step, token in enumerate(tokens))

        return [float(torch.tensor([log_probability(tokens) for tokens in each]).logsumexp(0)) for each in spellings]

    def stop(self) -> None:
        """Do nothing, as the model runs only on the calling thread."""

    def _spellings(self, letter: str) -> set[Tokens]:
        """Return the shortest tokenisations of a letter, with and without a leading space."""
        tokenizer = self._processor.tokenizer
        both = {tuple(tokenizer.encode(text, add_special_tokens=False)) for text in (letter, f" {letter}")}
        # A space that is a token by itself is not how a model would write it.
        return {tokens for tokens in both if len(tokens) == min(map(len, both))}

    def _distributions(self, inputs: Any, prefix: Tokens) -> dict[Tokens, torch.Tensor]:
        """Force the model to continue with `prefix`, and return the next token's log-probabilities at each step.

        Using `generate` leaves masks, positions and caches to each architecture's own code.
        """
        forced = iter(prefix)
        steps = self._run(
            inputs,
            max_new_tokens=len(prefix) + 1,
            prefix_allowed_tokens_fn=lambda *_: [next(forced, 0)],
            output_logits=True,
            return_dict_in_generate=True,
        ).logits
        return {prefix[:step]: logits[0].float().log_softmax(0).cpu() for step, logits in enumerate(steps)}

    def _inputs(self, chat: Sequence[Message]) -> Any:
        turns = []
        for role, text, images in chat:
            shown = [{"type": "image", "image": PIL.Image.fromarray(image)} for image in images]
            turns.append({"role": role, "content": [*shown, {"type": "text", "text": text}]})
        options = {"enable_thinking": False} if "enable_thinking" in str(self._processor.chat_template) else {}
        options["continue_final_message" if chat[-1].role == "assistant" else "add_generation_prompt"] = True
        return self._processor.apply_chat_template(
            turns, tokenize=True, return_dict=True, return_tensors="pt", **options
        ).to(self._model.device, self._model.dtype)

    def _run(self, inputs: Any, **options: Any) -> Any:
        limit = getattr(self._model.config.get_text_config(), "max_position_embeddings", None) or math.inf
        if (length := inputs["input_ids"].shape[1]) >= limit:
            raise CompbenchError(
                f"the prompt has {length:,} tokens, but {self._name} takes at most {limit:,}. Use fewer shots."
            )
        try:
            with isolated_torch_state(), torch.no_grad(), quietly():
                return self._model.generate(**inputs, do_sample=False, num_beams=1, **options)
        except torch.OutOfMemoryError:
            raise CompbenchError(f"{self._name} ran out of memory on a prompt of {length:,} tokens.") from None
