"""A model behind an OpenAI-compatible chat completions API."""

import base64
import logging
import os
import random
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import SplitResult, urlsplit

import msgspec
import requests

from compbench.baselines.vlm.question import Message, without_reasoning
from compbench.benchmark.datasets.images import encode_png
from compbench.utils.errors import CompbenchError
from compbench.utils.files import digest

KEY_VARIABLE, OPENAI_KEY_VARIABLE = "COMPBENCH_API_KEY", "OPENAI_API_KEY"
OPENAI_KEY_HOSTS = ("api.openai.com", "localhost", "127.0.0.1", "::1")
MAX_ATTEMPTS = 8
FIRST_WAIT_SECONDS, MAX_WAIT_SECONDS = 0.5, 600
TIMEOUT_SECONDS = 10, 600  # To connect, and to reply.
RETRIED_STATUSES = frozenset({408, 409, 429, *range(500, 600)}) - {501}
MAX_MESSAGE_LENGTH = 300
MIN_SECRET_LENGTH = 8

logger = logging.getLogger(__name__)


class _Part(msgspec.Struct):
    text: str = ""


class _Reply(msgspec.Struct):
    content: str | list[_Part] | None = None


class _Choice(msgspec.Struct):
    message: _Reply
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class _TemporaryError(Exception):
    """A failure after which the same request may succeed."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


class Endpoint:
    """A model on a server. Requests that fail for a temporary reason are retried.

    Args:
        url: The API's base address, such as `http://localhost:8000/v1`.
        name: The model's name on the server.
        concurrency: How many requests may be open at once.
        max_tokens: The longest reply. By default, the server's own limit.
    """

    def __init__(self, url: str, name: str, concurrency: int, max_tokens: int | None = None) -> None:
        address = _parse_address(url)
        self.concurrency, self.has_replied = concurrency, False
        self.identity = digest(address.geturl(), name, max_tokens)
        self.about: dict[str, Any] = {"choice": "read from the reply"} | (
            {"max_tokens": max_tokens} if max_tokens else {}
        )
        self._url, self._host, self._key = address.geturl(), address.netloc, _api_key(address)
        self._settings = {"model": name, "temperature": 0} | ({"max_tokens": max_tokens} if max_tokens else {})
        self._resume_at, self._lock, self._stopped = 0.0, threading.Lock(), threading.Event()

    def reply(self, chat: Sequence[Message], letters: Sequence[str]) -> str:
        """Return the server's reply to a chat, retrying with exponential back-off."""
        messages = [_encode(message) for message in chat]
        for attempt in range(1, MAX_ATTEMPTS + 1):
            self._wait_for_turn()
            try:
                reply = self._request(messages)
                self.has_replied = True
                return reply
            except _TemporaryError as error:
                failure = str(error)
                if error.wait > MAX_WAIT_SECONDS:
                    raise CompbenchError(f"{failure} It asks for a wait of {error.wait:,.0f} seconds.") from None
                if attempt < MAX_ATTEMPTS:
                    self._pause(max(error.wait, FIRST_WAIT_SECONDS * 2 ** (attempt - 1)), failure)
        raise CompbenchError(f"{failure} It was tried {MAX_ATTEMPTS} times.")

    def stop(self) -> None:
        """Make the threads that are waiting to send a request give up."""
        self._stopped.set()

    def _pause(self, seconds: float, failure: str) -> None:
        """Hold back every thread, as they share the server's limits."""
        with self._lock:
            if time.monotonic() >= self._resume_at:
                logger.info("%s Trying again in %.1f s.", failure, seconds)
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _wait_for_turn(self) -> None:
        # The jitter keeps the threads from all coming back at once.
        while (left := self._resume_at - time.monotonic()) > 0 and not self._stopped.is_set():
            self._stopped.wait(left * random.SystemRandom().uniform(1, 1.25))
        if self._stopped.is_set():
            raise CompbenchError("the run was stopped.")

    def _request(self, messages: list[dict[str, Any]]) -> str:
        settings = self._settings
        try:
            # A redirect could take the images and the key elsewhere.
            response = requests.post(
                self._url,
                json=settings | {"messages": messages},
                auth=self._authorise,
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            raise CompbenchError(
                f"cannot make a secure connection to {self._host}. Check that it serves https, and that its "
                "certificate is trusted here (REQUESTS_CA_BUNDLE can name your own)."
            ) from None
        except requests.RequestException as error:
            raise _TemporaryError(f"there is no reply from {self._host} ({type(error).__name__}).") from None
        if response.status_code == 200:
            return self._read_completion(response)
        if response.status_code == 400 and (accepted := _accepted_settings(settings, _error_of(response))):
            self._settings = accepted
            return self._request(messages)
        raise self._failure(response)

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _read_completion(self, response: requests.Response) -> str:
        try:
            choice = msgspec.json.decode(response.content, type=_Completion).choices[0]
        except ValueError, msgspec.DecodeError, IndexError, RecursionError:
            raise _TemporaryError(f"{self._host} sent no chat completion: {self._message(response)}") from None
        content = choice.message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        if choice.finish_reason in ("error", "abort"):
            raise _TemporaryError(f"{self._host} broke off its reply.")
        if choice.finish_reason == "length" and not without_reasoning(text):
            raise CompbenchError("the model reached its limit of tokens before it answered. Raise --max-tokens.")
        return self._without_key(text)

    def _failure(self, response: requests.Response) -> Exception:
        """Return the error to raise for a failed response, which is a `_TemporaryError` if a retry may help."""
        status, error = response.status_code, _error_of(response)
        message = f"{self._host} answered {status}: {self._message(response)}"
        if status in RETRIED_STATUSES and "insufficient_quota" not in (error.get("type"), error.get("code")):
            return _TemporaryError(message, _requested_wait(response))
        if status in (401, 403):
            message += f" {'Check' if self._key else 'No key was sent. Put'} the key in {KEY_VARIABLE}"
            message += f" or {OPENAI_KEY_VARIABLE}." if self._key else "."
        elif status == 404 or response.is_redirect:
            message += " Check --model and --endpoint, which usually ends in /v1."
        return CompbenchError(message)

    def _message(self, response: requests.Response) -> str:
        """Return what the server says, as one short sentence."""
        text = self._without_key(str(_error_of(response).get("message") or response.text or response.reason))
        return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_MESSAGE_LENGTH].rstrip(".") + "."

    def _without_key(self, text: str) -> str:
        # Local servers are often given a placeholder such as "A" or "EMPTY", which a reply may well contain.
        return text.replace(self._key, "[key]") if len(self._key) >= MIN_SECRET_LENGTH else text


def _parse_address(url: str) -> SplitResult:
    """Return the address of the completions. Errors do not repeat the user's text, which may hold a secret."""
    try:
        address = urlsplit(url.strip())
        requests.Request("POST", address.geturl()).prepare()
    except ValueError, requests.RequestException:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname:
        raise CompbenchError("--endpoint must be a web address, such as http://localhost:8000/v1.")
    if "@" in address.netloc:
        raise CompbenchError(f"--endpoint must not hold a user name or password. Put the key in {KEY_VARIABLE}.")
    base = address.path.rstrip("/").removesuffix("/chat/completions")
    return address._replace(path=f"{base}/chat/completions", fragment="")


def _api_key(address: SplitResult) -> str:
    """Return the API key for a server from the environment, or "" if there is none.

    Many people always have OpenAI's key in their environment, so that one is sent only to trusted hosts.
    """
    may_have_openai_key = address.hostname in OPENAI_KEY_HOSTS
    may_have_openai_key |= address.netloc == urlsplit(os.environ.get("OPENAI_BASE_URL", "")).netloc
    for variable in (KEY_VARIABLE, OPENAI_KEY_VARIABLE) if may_have_openai_key else (KEY_VARIABLE,):
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise CompbenchError(f"{variable} has a character that no key has, such as a line break.")
            return key
    return ""


def _encode(message: Message) -> dict[str, Any]:
    urls = (f"data:image/png;base64,{base64.b64encode(encode_png(image)).decode()}" for image in message.images)
    parts = [
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
        {"type": "text", "text": message.text},
    ]
    return {"role": message.role, "content": parts if message.images else message.text}


def _error_of(response: requests.Response) -> dict[str, Any]:
    """Return the error object, which some servers put at the top level or give as plain text."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        body = msgspec.json.decode(response.content, type=dict[str, Any])
        error = body.get("error", body)
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _accepted_settings(settings: dict[str, Any], error: dict[str, Any]) -> dict[str, Any] | None:
    """Return the settings without the one that the server refused, or None if that was not the problem.

    OpenAI's reasoning models refuse `temperature`, and take `max_completion_tokens` in place of `max_tokens`.
    """
    refused = error.get("param")
    if refused not in ("temperature", "max_tokens") or refused not in settings:
        return None
    kept = {name: value for name, value in settings.items() if name != refused}
    return kept | ({"max_completion_tokens": settings[refused]} if refused == "max_tokens" else {})


def _requested_wait(response: requests.Response) -> float:
    """Return the seconds that the server asks for, which it gives in milliseconds, in seconds or as a date."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(response.headers[header]) * unit)
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(response.headers["retry-after"]).timestamp() - time.time()
    return 0.0
