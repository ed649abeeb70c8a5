"""Choosing the device to compute on."""

import torch


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """The named device, once it is known to exist here. "auto" is a CUDA GPU where there is one, else the CPU."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        resolved = torch.device(device)
    except RuntimeError as error:
        raise ValueError(f"device must be auto, cpu, cuda, cuda:N or mps, got {device!r}") from error
    if resolved.type in ("cpu", "meta"):
        return resolved
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if accelerator and accelerator.type == resolved.type else 0
    if (resolved.index or 0) >= count:
        raise ValueError(f"device {str(device)!r} is not available: torch finds {count} {resolved.type} devices here")
    # With its index, so that it compares equal to the device of a tensor on it.
    index = torch.accelerator.current_device_index() if resolved.index is None else resolved.index
    return torch.device(resolved.type, index)


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A copy to a CUDA GPU is queued, so the host goes on. Elsewhere that is unsafe: MPS may read freed memory."""
    return tensor.to(device, non_blocking=device.type == "cuda")
