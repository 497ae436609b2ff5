"""Reading a model's hidden states, and stopping its forward pass after the last one that is needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor, nn

from compbench.baselines.encoders.weights import count_parameters

_hidden_states: ContextVar[dict[int, Any]] = ContextVar("hidden_states")
"""The layers that `read_layers` is collecting. Each thread has its own, so several can run one model at once."""


class _StopForwardError(Exception):
    """Ends a forward pass that has produced every layer that was asked for."""


def find_blocks(model: nn.Module, n_blocks: int | None = None) -> nn.ModuleList | None:
    """Return a model's blocks or stages: its `ModuleList` with the most parameters, of length `n_blocks` if given."""
    lists = (module for module in model.modules() if isinstance(module, nn.ModuleList))
    return max((each for each in lists if n_blocks in (None, len(each))), key=count_parameters, default=None)


def hook_blocks(blocks: Sequence[nn.Module], stem: nn.Module | None = None) -> None:
    """Let `read_layers` see the output of block N as layer N, and the stem's output as layer 0.

    Without a stem, layer 0 is the input of the first block.
    """
    if stem is None:
        hook_input(blocks[0])
    else:
        stem.register_forward_hook(partial(_record_output, 0))
    for layer, block in enumerate(blocks, start=1):
        block.register_forward_hook(partial(_record_output, layer))


def hook_input(block: nn.Module) -> None:
    """Let `read_layers` see the input of a block as layer 0."""
    block.register_forward_pre_hook(_record_input, with_kwargs=True)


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
    while not isinstance(output, Tensor):
        output = output[0]
    _record(layer, output)


def _record(layer: int, state: Tensor) -> None:
    states = _hidden_states.get({})
    if layer in states:
        if layer == max(states):
            states[layer] = state
            raise _StopForwardError
        states[layer] = state.clone()  # The next block may work in place.
