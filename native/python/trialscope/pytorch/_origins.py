"""Which tensor's node is given the gradient at a module's output."""

import torch


def origin_of(output: torch.Tensor, is_of_linear: bool) -> torch.Tensor:
    """A Linear may give a view, whose own node is passed over if it is then changed in place."""
    base = output._base if is_of_linear else None
    return output if base is None or base.numel() != output.numel() or not output.is_contiguous() else base
