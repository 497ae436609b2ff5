"""The Hugging Face models that write captions and embed them."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from compbench.baselines.encoders.repository import loading
from compbench.baselines.vlm.local import LocalModel
from compbench.baselines.vlm.question import Message
from compbench.baselines.vlm.replies import CachedReply
from compbench.benchmark.datasets.images import Image

MAX_REPLY_TOKENS = 48
TEXTS_PER_BATCH = 64


class Captioner:
    """A vision-language model that decodes greedily, and caches its replies on disk."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._model = LocalModel(name, device)

    def reply(self, pictures: Sequence[Image], prompt: str) -> str:
        """Return the model's reply to a prompt about some pictures."""
        chat = [Message("user", prompt, pictures)]
        cached = CachedReply((self._model.identity, MAX_REPLY_TOKENS), chat)
        reply = cached.read()
        return cached.write(self._generate(chat)) if reply is None else reply

    def _generate(self, chat: Sequence[Message]) -> str:
        return self._model.generate(chat, MAX_REPLY_TOKENS)


class TextEncoder:
    """A text model that embeds captions."""

    def __init__(self, name: str, device: torch.device) -> None:
        with loading(f"the text encoder {name}"):
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model: Any = transformers.AutoModel.from_pretrained(name, trust_remote_code=False).to(device).eval()

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """Return the mean of each text's tokens, of shape (texts, channels)."""
        means = []
        for batch in map(list, itertools.batched(texts, TEXTS_PER_BATCH, strict=False)):
            inputs = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(self._model.device)
            mask = inputs["attention_mask"][..., None]
            means.append((self._model(**inputs).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1))
        return torch.cat(means).float().cpu()
