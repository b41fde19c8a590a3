"""Where the networks run."""

from plantwatch.errors import InputError


def resolve_device(name: str) -> str:
    """`cpu` or `cuda`, from either of them or `auto`."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"The device `{name}` is unknown: use auto, cpu or cuda.")
    if name == "cpu":
        return name
    import torch  # only now, so that checking `cpu` costs nothing

    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise InputError("The device `cuda` was asked for, but PyTorch sees no GPU here: use --device cpu or auto.")
    return "cpu"


def share_gpus(worker: int) -> None:
    """Makes `cuda` mean this worker's own GPU, where the machine has several."""
    import torch

    if torch.cuda.device_count() > 1:
        torch.cuda.set_device(worker % torch.cuda.device_count())
