"""Which device and which precision to use."""

from typing import Literal

import torch

from compbench.benchmark.errors import CompbenchError

Precision = Literal["float32", "bfloat16"]


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise CompbenchError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None


def fastest_precision(device: torch.device) -> Precision:
    """bfloat16 only where the hardware has it: emulated, it is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bfloat16" if native else "float32"
