"""The interface of a model, and the cache of its replies."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec

from compbench.baselines.vlm.question import Message
from compbench.utils.errors import CompbenchError, quoted
from compbench.utils.files import cache_folder, content_checksum, digest, write_atomically

ChatFunction = Callable[[Sequence[Message]], str | None]


class Model(Protocol):
    """The protocol of a model that replies to a chat that ends in a multiple-choice question."""

    @property
    def identity(self) -> str | None:
        """A digest of everything that its replies depend on. If that is unknown it is None, and nothing is cached."""

    @property
    def about(self) -> dict[str, Any]:
        """The keys that it adds to a submission's `about`."""

    @property
    def concurrency(self) -> int:
        """How many chats it can take at once."""

    def reply(self, chat: Sequence[Message], letters: Sequence[str]) -> str:
        """Return the reply as text, or raise an error if there is none. `letters` are the options' letters."""

    def stop(self) -> None:
        """Make calls of `reply` on other threads end soon."""


class FunctionModel:
    """A model that is a user's function from a chat to its reply."""

    identity = None
    concurrency = 1

    def __init__(self, function: ChatFunction) -> None:
        self._function = function
        self.about: dict[str, Any] = {"choice": "read from the reply"}

    def reply(self, chat: Sequence[Message], letters: Sequence[str]) -> str:
        """Call the function. A result of None counts as an empty reply."""
        reply: object = self._function(chat)
        if not isinstance(reply, str | None):
            raise CompbenchError(f"the model's function must return text, such as {letters[0]!r}, not {quoted(reply)}.")
        return reply or ""

    def stop(self) -> None:
        """Do nothing, as the function runs only on the calling thread."""


class CachedReply:
    """One reply in the cache folder, found by a digest of the model and of all that it was shown."""

    def __init__(self, identity: object, chat: Sequence[Message]) -> None:
        images = [[(each.shape, content_checksum(each.tobytes())) for each in message.images] for message in chat]
        key = digest(identity, [(message.role, message.text) for message in chat], images)
        self._path = cache_folder() / "replies" / key[:2] / key[2:34]

    def read(self) -> str | None:
        """Return the cached reply, or None if there is none."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=str)
        except FileNotFoundError, msgspec.DecodeError:  # A file that a crash left empty is not an empty reply.
            return None

    def write(self, reply: str) -> str:
        """Cache a reply, and return it."""
        write_atomically(self._path, msgspec.json.encode(reply))
        return reply
