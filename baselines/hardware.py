"""Choosing a device and a precision, and isolating compbench from the caller's torch settings."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal

import numpy as np
import torch

from compbench.utils.errors import CompbenchError

Precision = Literal["float32", "bfloat16"]


def choose_device(name: str | None) -> torch.device:
    """Return the named device, or by default a GPU if there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise CompbenchError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None


def fastest_precision(device: torch.device) -> Precision:
    """Return bfloat16 if the device supports it natively, or else float32. Emulated bfloat16 is many times slower."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        is_native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bfloat16" if is_native else "float32"


@contextmanager
def isolated_torch_state() -> Iterator[None]:
    """Run a block as a new process would, then restore the caller's settings and random generators.

    Inside the block, gradients are on, autocast and inference mode are off, new tensors are float32 and on the CPU, and
    float32 arithmetic is not rounded to TF32. It also works as a decorator.
    """
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device in filter(None, [torch.device("cpu"), accelerator]):
            # Inside an outer autocast block, cached weights would outlive the optimiser steps that change them.
            stack.enter_context(torch.autocast(device.type, enabled=False, cache_enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(_without_tf32())

        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        gpus = range(torch.accelerator.device_count() if accelerator else 0)
        stack.enter_context(torch.random.fork_rng(gpus, device_type=accelerator.type if accelerator else "cuda"))
        yield


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Turn TF32 off through both of torch's interfaces. The old one raises an error if the two disagree."""
    backends: Any = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    operations += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as stack:
        for operation in operations:
            stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            stack.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
            backends.cudnn.allow_tf32 = False
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield
