"""Hooks that leave a model as it was: in its results, under torch.compile, in copies, and afterwards."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from trialscope.pytorch._hook_tables import HiddenHook
from trialscope.pytorch._listen import exporting
from trialscope.pytorch._versions import is_exporting


@dataclass(eq=False)
class Site:
    name: str
    module: nn.Module
    op: str
    breaks_graph: bool = False  # in compiled code, where it is otherwise passed over
    is_inner: bool = False  # and so passed over while the taps rest
    wrapper: nn.Module | None = None  # that calls the module's replicas
    is_in_graph: bool = False  # by an op in compiled code, with no break

    @property
    def called(self) -> nn.Module:
        """The one that has the hooks."""
        return self.module if self.wrapper is None else self.wrapper


class _Tap:
    def __init__(
        self,
        taps: "Taps",
        site: Site,
        handle: Callable[..., None],
        note_call: Callable[[Site], None] | None = None,
        note_replay: Callable[..., None] | None = None,
    ) -> None:
        self.taps = taps
        self.site = site
        self.handle = handle
        self.note_call = note_call
        self.note_replay = note_replay

    def __call__(self, module: nn.Module, *passed: object) -> None:
        if not torch.compiler.is_compiling():
            if self.site.is_inner and self.taps.rest.is_on:
                return
            if (
                module is not self.site.module
                and "_is_replica" in vars(module)
                and not self.taps.hears_replicas
            ):
                return
            # Activation checkpointing runs a forward pass again during the backward one.
            if torch._C._current_graph_task_id() == -1 and not torch._C._is_tracing():
                self.handle(self.site, *passed)
            elif self.note_replay is not None:
                self.note_replay(self.site, *passed)
        elif is_exporting():
            return
        elif self.site.breaks_graph:
            self.handle(self.site, *passed)
        elif self.note_call is not None:
            self.note_call(self.site)

    def hear_unseen(self) -> None:
        if self.note_call is not None:
            self.note_call(self.site)


class _Rest(threading.local):
    is_on = False  # within a call of the model, of which nothing is recorded


class Taps:
    def __init__(self, hears_replicas: bool = False) -> None:
        """The replicas that nn.DataParallel makes of a module have its hooks."""
        self.rest, self.hears_replicas = _Rest(), hears_replicas
        self._by_module: dict[nn.Module, list[tuple[_Tap, bool]]] = {}
        self._module_handles: dict[nn.Module, list[HiddenHook]] = {}
        self._spares = True
        self._fusible: dict[nn.Module, bool] = {}  # and whether each is tapped now
        self._parameter_handles: dict[int, tuple[torch.Tensor, RemovableHandle]] = {}

    def before(
        self, site: Site, handle: Callable[..., None], note_call: Callable[[Site], None] | None = None
    ) -> None:
        """Calls handle(site, args, kwargs). Compiled code calls the traceable note_call(site) instead."""
        self._add(_Tap(self, site, handle, note_call), is_before=True)

    def after(
        self, site: Site, handle: Callable[..., None], note_replay: Callable[..., None] | None = None
    ) -> None:
        """Calls handle(site, args, kwargs, output); within a backward pass, it calls `note_replay` so."""
        self._add(_Tap(self, site, handle, note_replay=note_replay), is_before=False)

    def spare_fusible_layers(self, model: nn.Module) -> None:
        layers = (each for each in model.modules() if isinstance(each, nn.TransformerEncoderLayer))
        self._fusible = {layer: True for layer in layers if layer is not model} | self._fusible
        self.follow_modes()

    def follow_modes(self) -> None:
        """In eval mode a TransformerEncoderLayer runs one fused kernel, but not if there is a hook inside it.

        The two ways round differently, so the hooks come off for as long as that mode lasts.
        """
        for layer, is_tapped in self._fusible.items():
            if (is_due := layer.training or not self._spares) != is_tapped:
                self._fusible[layer] = is_due
                for module in layer.modules():
                    self._remove_from(module)
                    for tap, is_before in self._by_module.get(module, []) if is_due else ():
                        self._register(tap, is_before)

    def stop_sparing(self) -> None:
        """A graph that has the model's own taps is chosen before they run, too early to follow a mode."""
        self._spares = False
        self.follow_modes()

    def is_on(self, parameter: torch.Tensor) -> bool:
        return id(parameter) in self._parameter_handles

    def keep(self, parameter: torch.Tensor, handle: RemovableHandle) -> None:
        self._parameter_handles[id(parameter)] = parameter, handle

    def has(self, module: nn.Module) -> bool:
        return module in self._by_module

    def keep_only(self, models: Iterable[nn.Module]) -> None:
        """Lets go of the parameters that these no longer have."""
        present = {id(parameter) for model in models for parameter in model.parameters()}
        for key in self._parameter_handles.keys() - present:
            self._parameter_handles.pop(key)[1].remove()

    def remove(self, module: nn.Module) -> None:
        self._remove_from(module)
        self._by_module.pop(module, None)

    def remove_all(self) -> None:
        exporting.listeners.remove(self)
        for module in list(self._module_handles):
            self._remove_from(module)
        for _, handle in self._parameter_handles.values():
            handle.remove()
        for kept in (self._by_module, self._fusible, self._parameter_handles):
            kept.clear()

    def _add(self, tap: _Tap, is_before: bool) -> None:
        if not isinstance(tap.site.called, torch.jit.ScriptModule):  # which takes no hooks
            if self not in exporting.listeners.all:
                exporting.listeners.add(self)
            self._by_module.setdefault(tap.site.called, []).append((tap, is_before))
            self._register(tap, is_before)

    def _register(self, tap: _Tap, is_before: bool) -> None:
        module = tap.site.called
        hook: Callable[..., None] = tap
        if tap.site.is_in_graph:
            from trialscope.pytorch._compiled.graph_tap import GraphTap  # which not every PyTorch can import

            hook = GraphTap(tap, self, module, tap.site.is_inner, tap.hear_unseen)
        # First, so as to come before FSDP gathers the parameters.
        handle = (
            module.register_forward_pre_hook(hook, with_kwargs=True, prepend=True)
            if is_before
            else module.register_forward_hook(hook, with_kwargs=True)
        )
        self._module_handles.setdefault(module, []).append(HiddenHook(module, handle))

    def _remove_from(self, module: nn.Module) -> None:
        for handle in self._module_handles.pop(module, []):
            handle.remove()


def can_have_gradient(parameter: torch.Tensor) -> bool:
    return parameter.requires_grad and not nn.parameter.is_lazy(parameter) and parameter.is_leaf


def parameter_hook(work: Callable[[torch.Tensor], None]) -> Callable[[torch.Tensor], None]:
    """Marked so that torch.save does not warn of it."""
    torch.utils.hooks.unserializable_hook(work)
    return work
