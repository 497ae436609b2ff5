"""Reading a model's hidden states, and stopping its forward pass after the last one that is needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor, nn

_hidden_states: ContextVar[dict[int, Any]] = ContextVar("hidden_states")
"""Each thread has its own, so several can run one model at once."""


class _StopForwardError(Exception):
    """Ends a forward pass that has produced every layer that was asked for."""


def hook_blocks(blocks: Sequence[nn.Module]) -> None:
    """Let `read_layers` see the input of the first block as layer 0, and the output of block N as layer N."""
    blocks[0].register_forward_pre_hook(_record_input, with_kwargs=True)
    for layer, block in enumerate(blocks, start=1):
        block.register_forward_hook(partial(_record_output, layer))


def read_layers(forward: Callable[[], object], layers: Sequence[int]) -> list[Tensor]:
    """Call the forward pass of a hooked model, and return the hidden states of these layers."""
    states: dict[int, Any] = dict.fromkeys(layers)
    token = _hidden_states.set(states)
    try:
        with suppress(_StopForwardError):
            forward()
    finally:
        _hidden_states.reset(token)
    return [states[layer] for layer in layers]


def _record_input(_block: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    _record(0, args[0] if args else kwargs["hidden_states"])


def _record_output(layer: int, _block: nn.Module, _args: object, output: Any) -> None:
    _record(layer, output if isinstance(output, Tensor) else output[0])


def _record(layer: int, state: Tensor) -> None:
    states = _hidden_states.get({})
    if layer in states:
        if layer == max(states):
            states[layer] = state
            raise _StopForwardError
        states[layer] = state.clone()  # The next block may work in place.
