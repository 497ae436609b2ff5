"""Running a user's modules in evaluation mode, and restoring them exactly afterwards."""

import itertools
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn


@contextmanager
def eval_mode(model: nn.Module | None, device: torch.device) -> Iterator[None]:
    """Temporarily put every module that this thread calls in evaluation mode and in float32.

    A user's function may call any module, so a global forward hook finds them as they are called. On exit, each weight
    gets its original storage back, so it is never rounded. No converted copy is kept between calls, so a model that is
    being trained is always read with its current weights.

    Args:
        model: The user's module, if it is known. Only this module is moved to the device.
        device: The device that the images are on.
    """
    thread, visited, converted = threading.get_ident(), set[nn.Module](), list[Tensor]()

    def convert(root: nn.Module, device: torch.device | None) -> None:
        for module in set(root.modules()) - visited:
            visited.add(module)
            # `eval()` can be overridden to change weights, as some LoRA layers do, so only the flag is set.
            if getattr(module, "training", False):
                module.training = False
                undo.callback(setattr, module, "training", True)
            for tensor in itertools.chain(module.parameters(recurse=False), module.buffers(recurse=False)):
                if (data := _as_float32(tensor).to(device)) is not tensor:
                    undo.callback(setattr, tensor, "data", tensor.data)
                    tensor.data = data
                    converted.append(tensor)

    def before_call(module: nn.Module, args: tuple[Any, ...]) -> Any:
        if threading.get_ident() != thread:
            return None
        if module not in visited:
            convert(module, None)
        # The user's code may have cast the images to match the weights.
        return tuple(_as_float32(arg) if isinstance(arg, Tensor) else arg for arg in args) if converted else None

    with ExitStack() as undo:
        if "torch._dynamo" in sys.modules:  # A compiled model would be compiled again for these settings.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
            undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", message=".*global hooks on modules")
        if model is not None:
            convert(model, device)
        undo.enter_context(nn.modules.module.register_module_forward_pre_hook(before_call))
        yield


def _as_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor
