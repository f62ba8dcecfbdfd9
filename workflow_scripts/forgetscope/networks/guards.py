"""Hooks that let a user's network take any batch that training gives it."""

from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parametrize

BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d


def guarded(trunk: nn.Module) -> nn.Module:
    trunk.register_forward_pre_hook(_own_copy)
    trunk.register_forward_hook(_a_row_each)
    for module in trunk.modules():
        if isinstance(module, BATCH_NORMS):
            module.register_forward_pre_hook(_rest_on_one_value)
            module.register_forward_hook(_resume, always_call=True)
        if parametrize.is_parametrized(module):  # PyTorch made this class for it alone
            type(module).__reduce_ex__ = _taken_apart  # type: ignore[assignment, method-assign]
    return trunk


def detach_derived(model: nn.Module) -> None:
    """Weights that a hook derives, as `weight_norm` does, hold a graph that cannot be copied."""
    for module in model.modules():
        for name, value in vars(module).items():
            if isinstance(value, Tensor) and not value.is_leaf:
                vars(module)[name] = value.detach()


def _taken_apart(module: nn.Module, _: int) -> tuple[Any, ...]:
    """PyTorch refuses to pickle such a module, which a checkpoint must."""
    state: dict[str, Any] = vars(module).copy()
    state["_load_state_dict_pre_hooks"] = {}  # weight_norm's is a local function
    names = list(state["_modules"]["parametrizations"])
    return _parametrized, (type(module).__bases__[0], names), state


def _parametrized(kind: type[nn.Module], names: list[str]) -> nn.Module:
    module = kind.__new__(kind)
    nn.Module.__init__(module)
    for name in names:  # for the sake of its class. The pickled state replaces all of this
        module.register_buffer(name, Tensor())
        parametrize.register_parametrization(module, name, nn.Identity())
    type(module).__reduce_ex__ = _taken_apart  # type: ignore[assignment, method-assign]
    return module


def _own_copy(_: nn.Module, given: tuple[Any, ...]) -> tuple[Any, ...]:
    """The network may change its input in place."""
    return tuple(value.clone() if isinstance(value, Tensor) else value for value in given)


def _a_row_each(_: nn.Module, given: tuple[Any, ...], output: Any) -> Any:
    """A closing `squeeze()` drops the axis of a batch of one."""
    squeezed = isinstance(output, Tensor) and output.dim() < 2 and given and len(given[0]) == 1
    return output.reshape(1, -1) if squeezed else output


def _rest_on_one_value(norm: nn.Module, given: tuple[Tensor, ...]) -> None:
    """One value a channel has no variance, so it is scaled by the running statistics."""
    if norm.training and given[0].numel() == given[0].shape[1]:
        vars(norm).update(training=False, resting=True)


def _resume(norm: nn.Module, *_: object) -> None:
    norm.training |= vars(norm).pop("resting", False)
