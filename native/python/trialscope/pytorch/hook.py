"""smdebug's PyTorch hook."""

import re
from functools import lru_cache, partial

import torch
from torch import nn
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle

from trialscope._recorder.labels import MODEL, Label
from trialscope._recorder.recording import note_shards
from trialscope._values import check_name
from trialscope.core import singleton_utils
from trialscope.core._schedule import saved_collections, would_save
from trialscope.core.collection import CollectionKeys
from trialscope.core.hook import BaseHook
from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch._framework import Torch
from trialscope.pytorch._names import (
    Inventory,
    NamedParameter,
    model_name,
    name_tensors,
    named_modules,
    named_parameters,
    op_of,
    parameter_ids,
    unwrapped,
)
from trialscope.pytorch._packed import decoded, note_unread, subclass_name
from trialscope.pytorch._taps import Site, Taps, can_have_gradient, parameter_hook
from trialscope.pytorch._tensors import is_sharded, plain
from trialscope.pytorch._unobserved import outside_graphs, unobserved

_PROBED_TENSORS = 4  # of each module, to tell before it runs whether any of its tensors is saved


def _require_module(module: object) -> None:
    if not isinstance(module, nn.Module):
        raise SMDebugTypeError(
            f"A torch.nn.Module is needed, and this is {type(module).__name__}. "
            "For a functional loss, pass its result to record_tensor_value."
        )


@lru_cache(1 << 14)
def _label(name: str, role: str, module: str, of: str, op: str) -> Label:
    """The writer takes a label fastest if it is the very one that it had before."""
    return Label(name, role, None, module, of, op)


class _Model:
    """A registered module, each of whose calls begins a step."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.inventory: Inventory | None = None  # taken at its first call, when wrapping is done
        # A Python counter would have torch.compile compile again for each of its values.
        self._compiled_calls = torch.zeros((), dtype=torch.int64, device="cpu")
        self._count = self._compiled_calls.numpy()

    def note_compiled_call(self, _: Site) -> None:
        self._compiled_calls.add_(1)

    def take_compiled_calls(self) -> int:
        count = int(self._count)
        self._count.fill(0)
        return count


class Hook(BaseHook):
    """A step begins at each forward call of a registered module."""

    _framework_type = Torch
    save_scalar = unobserved(BaseHook.save_scalar)
    save_tensor = unobserved(BaseHook.save_tensor)
    close = unobserved(BaseHook.close)

    @unobserved
    def register_module(self, module: nn.Module) -> None:
        """Saves its parameters, their gradients, and the inputs and outputs of it and of all within it."""
        _require_module(module)
        if isinstance(module, torch.jit.ScriptModule):
            raise SMDebugTypeError(
                "A TorchScript module takes no hooks. Register the module that it was made from."
            )
        if self._recording.is_on and all(model.module is not module for model in self._models):
            self._register(_Model(module))
        self.has_registered_module = True

    def register_hook(self, module: nn.Module) -> None:
        self.register_module(module)

    def register_loss(self, loss_module: nn.Module) -> None:
        """Saves its inputs and outputs under its class's name, the outputs in the collection "losses"."""
        _require_module(loss_module)
        name = model_name(loss_module)
        losses = self.get_collection(CollectionKeys.LOSSES)
        if not would_save([losses], [f"{name}_output_0"]):
            losses.include(f"^{re.escape(name)}_output_")
        if self._recording.is_on:
            self._tap(name, loss_module).name = name
            self._choose_graph_breaks()
        self.has_registered_loss_module = True

    def record_tensor_value(self, tensor_name: str, tensor_value: torch.Tensor) -> None:
        """Saves "<tensor_name>_output_0" with this step. A name that ends in "loss" is a loss."""
        check_name(tensor_name)
        if not isinstance(tensor_value, torch.Tensor):
            raise SMDebugTypeError(f'"{tensor_name}" must be a torch.Tensor. For a number, use save_scalar.')
        if self._recording.is_on:
            self._record_value(tensor_name, tensor_value)

    def _attach(self) -> None:
        self.has_registered_module = self.has_registered_loss_module = False
        self._taps = Taps(hears_replicas=True)
        self._models: list[_Model] = []
        self._sites: dict[nn.Module, Site] = {}
        self._counts: dict[str, int] = {}  # of the step's tensors, by the stem of their names
        self._unoffered: list[NamedParameter] = []
        self._optimizer_handle: RemovableHandle | None = None
        if self._recording.is_on:
            self._record_value = outside_graphs(self._recording, self._save_given_value)

    def _detach(self) -> None:
        self._taps.remove_all()
        self._models.clear()
        self._unoffered = []
        self._sites.clear()
        if self._optimizer_handle is not None:
            self._optimizer_handle.remove()

    def _note_graph(self, *_: object) -> None:
        self._recording.note_omission("graph", "What runs in a CUDA graph is not recorded.")

    def _register(self, model: _Model) -> None:
        self._models.append(model)
        self._tap_modules(model.module)
        # On the outermost wrapper, and ahead of the tap that saves the module's own inputs.
        entry = Site("", model.module, MODEL)
        begin = outside_graphs(self._recording, lambda *_: self._on_call(model), if_captured=self._note_graph)
        self._taps.before(entry, begin, model.note_compiled_call)
        self._taps.spare_fusible_layers(model.module)
        self._tap_gradients(named_parameters(model.module))
        self._choose_graph_breaks()
        if self._optimizer_handle is None:
            before_update = outside_graphs(
                self._recording, lambda optimizer, *_: self._save_assigned_gradients(optimizer)
            )
            from torch.optim.optimizer import register_optimizer_step_pre_hook  # which PyTorch 1 lacks

            self._optimizer_handle = register_optimizer_step_pre_hook(before_update)

    def _tap_modules(self, model: nn.Module) -> None:
        for name, module in named_modules(model):
            site = self._tap(name, module)
            site.is_inner = module is not unwrapped(model)
            site.op = op_of(module) if site.is_inner else MODEL

    def _tap(self, name: str, module: nn.Module) -> Site:
        if module not in self._sites:
            self._sites[module] = site = Site(name, module, op_of(module))
            # Inputs are saved before the call, since an in-place activation overwrites them.
            self._taps.before(site, outside_graphs(self._recording, self._save_inputs))
            self._taps.after(site, outside_graphs(self._recording, self._save_outputs))
        return self._sites[module]

    def _tap_gradients(self, parameters: list[NamedParameter]) -> None:
        for named in parameters:
            parameter = named.parameter
            if not self._taps.is_on(parameter) and can_have_gradient(parameter) and not is_sharded(parameter):
                save = outside_graphs(self._recording, partial(self._save_gradient, named))
                self._taps.keep(parameter, parameter.register_hook(parameter_hook(save)))

    def _complete_collections(self) -> None:
        for collection in self.get_collections().values():
            for module, wanted in getattr(collection, "modules", {}).items():
                site = self._sites.get(unwrapped(module))
                for kind, is_wanted in zip(("input", "output"), wanted, strict=True):
                    pattern = f"^{re.escape(site.name)}_{kind}_" if site is not None and is_wanted else None
                    if pattern is not None and pattern not in collection.include_regex:
                        collection.include(pattern)

    def _choose_graph_breaks(self) -> None:
        """Compiled code is broken only at the modules whose inputs or outputs are saved."""
        self._complete_collections()
        saved = saved_collections(self.collection_manager, self.include_collections)
        for site in self._sites.values():
            names = [
                f"{site.name}_{kind}_{number}"
                for kind in ("input", "output")
                for number in range(_PROBED_TENSORS)
            ]
            site.breaks_graph = would_save(saved, names)

    @unobserved
    def _catch_up(self) -> None:
        for model in self._models:
            for _ in range(model.take_compiled_calls()):
                self._begin_call(model)

    def _on_call(self, model: _Model) -> None:
        self._catch_up()
        self._begin_call(model)
        self._taps.rest.is_on = not self._is_saving

    def _begin_call(self, model: _Model) -> None:
        if self._schedule is None:
            self._choose_graph_breaks()
        self._begin_step()
        self._taps.follow_modes()
        self._counts = {}
        if model.inventory is None or (self._is_saving and model.inventory.is_stale()):
            model.inventory = Inventory(model.module)
            note_shards(self._recording.writer, model.inventory.shards)
            self._taps.keep_only(each.module for each in self._models)
            self._tap_modules(model.module)
        self._unoffered = model.inventory.parameters if self._is_saving else []
        self._offer_parameters()

    def _offer_parameters(self) -> None:
        """A lazy one has to wait until its module has run."""
        self._tap_gradients(self._unoffered)  # those that have been unfrozen
        for named in self._unoffered:
            self._offer(named.label, named.parameter)
        self._unoffered = [named for named in self._unoffered if nn.parameter.is_lazy(named.parameter)]

    def _offer(self, label: Label, value: torch.Tensor) -> None:
        actions = self._actions(label.name)
        if actions is None:
            return
        if (
            (tensor := plain(value)) is None
            and (kind := subclass_name(value))
            and (tensor := decoded(value)) is None
        ):
            note_unread(self._recording, f"Tensors of the class {kind}", label.name)
        if tensor is not None:
            is_loss = self.get_collection(CollectionKeys.LOSSES).has_tensor_name(label.name)
            self._save(label._replace(role="loss") if is_loss else label, tensor, actions)

    def _save_all_in(
        self, value: object, stem: str, role: str, module: str = "", of: str = "", op: str = ""
    ) -> None:
        self._catch_up()
        if self._is_saving:
            for name, tensor in name_tensors(stem, value, self._counts):
                self._offer(_label(name, role, module, of, op), tensor)

    def _save_inputs(self, site: Site, args: object, kwargs: object) -> None:
        self._save_all_in((args, kwargs), f"{site.name}_input", "input", site.name, "", site.op)

    def _save_outputs(self, site: Site, _args: object, _kwargs: object, output: object) -> None:
        self._taps.rest.is_on = False
        if self._unoffered:
            self._offer_parameters()
        stem = f"{site.name}_input"
        of = (
            f"{stem}_{self._counts[stem] - 1}"
            if site.op in ("Sigmoid", "Tanh") and stem in self._counts
            else ""
        )
        self._save_all_in(output, f"{site.name}_output", "activation", site.name, of, site.op)
        if self._custom and self._is_saving:
            self._save_custom_tensors()

    def _save_given_value(self, name: str, value: torch.Tensor) -> None:
        self._save_all_in(value, f"{name}_output", "activation")

    def _save_gradient(self, named: NamedParameter, gradient: torch.Tensor | None) -> None:
        self._catch_up()
        if gradient is not None and self._is_saving and not is_sharded(named.parameter):
            self._offer(named.gradient_label, gradient)
        if self._custom:
            self._save_custom_tensors()

    def _save_assigned_gradients(self, optimizer: Optimizer) -> None:
        """No hook on a parameter sees what FSDP, or a loop that uses torch.func, puts in its `grad`."""
        self._catch_up()
        for model in self._models if self._is_saving else ():
            owned = parameter_ids(optimizer)
            for parameter, _, label, _ in reversed(model.inventory.parameters if model.inventory else []):
                if (is_sharded(parameter) or id(parameter) in owned) and parameter.grad is not None:
                    self._offer(label, parameter.grad)


get_hook = singleton_utils.hook_getter(Hook)
