"""The Hugging Face models that write captions and embed them."""

from collections.abc import Sequence
from typing import Any

import PIL.Image
import torch
import transformers
from torch import Tensor

from compbench.baselines.encoders.repository import loading
from compbench.baselines.encoders.weights import weights_digest
from compbench.baselines.hardware import fastest_precision
from compbench.benchmark.errors import CompbenchError
from compbench.benchmark.files import cache_folder, content_checksum, digest, write_whole
from compbench.benchmark.images import Image

MAX_ANSWER_TOKENS = 48
TEXTS_PER_BATCH = 64


class Captioner:
    """Answers greedily, and keeps each answer on disk."""

    def __init__(self, name: str, device: torch.device) -> None:
        with loading(f"the captioner {name}"):
            processors: Any = transformers.AutoProcessor
            self._processor = processors.from_pretrained(name, trust_remote_code=False)
            self._model: Any = transformers.AutoModelForImageTextToText.from_pretrained(
                name, trust_remote_code=False, dtype=getattr(torch, fastest_precision(device))
            )
        if not getattr(self._processor, "chat_template", None):
            raise CompbenchError(f"the captioner {name} has no chat template, so it cannot take instructions.")
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # Tiles of so small a picture add nothing.
        self._identity = weights_digest(self._model), self._processor.to_json_string(), self._processor.chat_template
        self._model.to(device).eval()

    def answer(self, pictures: Sequence[Image], prompt: str) -> str:
        seen = [(picture.shape, content_checksum(picture.tobytes())) for picture in pictures]
        key = digest(self._identity, MAX_ANSWER_TOKENS, seen, prompt)
        path = cache_folder() / "captions" / key[:2] / key[2:34]
        if not path.exists():
            write_whole(path, self._generate(pictures, prompt))
        return path.read_bytes().decode()

    @torch.no_grad()
    def _generate(self, pictures: Sequence[Image], prompt: str) -> str:
        shown = [{"type": "image", "image": PIL.Image.fromarray(picture)} for picture in pictures]
        chat = [{"role": "user", "content": [*shown, {"type": "text", "text": prompt}]}]
        inputs = self._processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(self._model.device, self._model.dtype)
        tokens = self._model.generate(**inputs, max_new_tokens=MAX_ANSWER_TOKENS, do_sample=False)[0]
        start = 0 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return str(self._processor.decode(tokens[start:], skip_special_tokens=True)).strip()


class TextEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        with loading(f"the text encoder {name}"):
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model: Any = transformers.AutoModel.from_pretrained(name, trust_remote_code=False).to(device).eval()

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """The mean of each text's tokens."""
        means = []
        for start in range(0, len(texts), TEXTS_PER_BATCH):
            batch = list(texts[start : start + TEXTS_PER_BATCH])
            inputs = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(self._model.device)
            present = inputs["attention_mask"][..., None]
            means.append((self._model(**inputs).last_hidden_state * present).sum(dim=1) / present.sum(dim=1))
        return torch.cat(means).float().cpu()
