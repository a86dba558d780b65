"""A hook's decisions: which collections are due at a step, and so what is to be saved of a tensor."""

from collections.abc import Iterable
from typing import NamedTuple

from trialscope._messages import compile_pattern, warn, warn_if_unmatched
from trialscope._values import flattened
from trialscope.core.collection import Collection, CollectionKeys
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import SaveConfig
from trialscope.exceptions import InvalidCollectionConfiguration
from trialscope.modes import ModeKeys

# Never reduced, and exported to TensorBoard as scalars.
_SCALAR_COLLECTIONS = (
    CollectionKeys.LOSSES,
    CollectionKeys.METRICS,
    CollectionKeys.SM_METRICS,
    CollectionKeys.FEATURE_IMPORTANCE,
    CollectionKeys.AVERAGE_SHAP,
)
_TRAINING_COLLECTIONS = (CollectionKeys.GRADIENTS, CollectionKeys.OPTIMIZER_VARIABLES)


class SaveActions(NamedTuple):
    """What is saved of one tensor at one step."""

    saves_value: bool
    saves_shape: bool
    reductions: tuple[str, ...]  # such as "abs_max"
    is_scalar: bool
    histogram_collection: str | None


def _actions_for(collections: list[Collection]) -> SaveActions:
    configs = [each.reduction_config for each in collections if each.reduction_config is not None]
    reductions = [name for each in configs for name in each.reductions + each.norms]
    reductions += [f"abs_{name}" for each in configs for name in each.abs_reductions + each.abs_norms]
    saves_value = any(each.save_raw_tensor for each in configs)
    with_histograms = [each.name for each in collections if each.save_histogram]
    return SaveActions(
        saves_value,
        not saves_value and any(each.save_shape for each in configs),
        tuple(dict.fromkeys(reductions)),
        any(each.name in _SCALAR_COLLECTIONS for each in collections),
        min(with_histograms, key=lambda name: name == CollectionKeys.ALL, default=None),
    )


def _selects(collection: Collection, name: str) -> bool:
    owner = f'The collection "{collection.name}"'
    return collection.has_tensor_name(name) or any(
        compile_pattern(pattern, owner).search(name) for pattern in flattened(collection.include_regex)
    )


class Schedule:
    """It fixes the collections' settings, so it is made at the first step."""

    def __init__(
        self,
        manager: CollectionManager,
        included: Iterable[str],
        save_config: SaveConfig,
        reduction_config: ReductionConfig,
    ) -> None:
        self.saved = saved_collections(manager, included)
        self.has_new_members = True
        self.is_due = False
        self.due: tuple[str, ...] = ()
        self._members: dict[str, list[Collection]] = {}
        self._actions: dict[tuple[str, ...], dict[str, SaveActions | None]] = {}
        self._current_actions: dict[str, SaveActions | None] = {}
        for collection in manager.get_collections().values():
            collection.save_config = SaveConfig((collection.save_config or save_config).mode_save_configs)
            assert collection.save_config is not None
            collection.save_config.merge_default_save_config(save_config)
            if collection.name in _SCALAR_COLLECTIONS:
                collection.reduction_config = ReductionConfig(save_raw_tensor=True)
                collection.save_histogram = False
            collection.reduction_config = collection.reduction_config or reduction_config
        built_in = type(manager)(create_default=True).get_collections()
        self._unchecked = {
            (each.name, pattern)
            for each in self.saved
            for pattern in flattened(each.include_regex)
            if each.name not in built_in or pattern not in built_in[each.name].include_regex
        }
        self._unconfigured = [each for each in self.saved if each.name not in built_in]

    def begin_step(self, mode: ModeKeys, mode_step: int) -> None:
        is_training = mode in (ModeKeys.TRAIN, ModeKeys.GLOBAL)
        self._set_due(
            each.name
            for each in self.saved
            if (is_training or each.name not in _TRAINING_COLLECTIONS)
            and each.save_config is not None
            and each.save_config.should_save_step(mode, mode_step)
        )

    def add_due(self, collections: Iterable[str]) -> None:
        """For the step that is under way."""
        wanted = {*self.due, *collections}
        self._set_due(each.name for each in self.saved if each.name in wanted)

    def _set_due(self, collections: Iterable[str]) -> None:
        self.due = tuple(collections)
        self.is_due = bool(self.due)
        self._current_actions = self._actions.setdefault(self.due, {})

    def actions(self, name: str) -> SaveActions | None:
        """None if nothing of the tensor is due."""
        if name not in self._current_actions:
            due = [each for each in self._collections_of(name) if each.name in self.due]
            self._current_actions[name] = _actions_for(due) if due else None
        return self._current_actions[name]

    def may_want(self, collection: str, names: Iterable[str]) -> bool:
        """For tensors that take work to get: whether their collection is due, or another that finds one."""
        return collection in self.due or would_save(
            [each for each in self.saved if each.name in self.due], names
        )

    def warn_of_idle_selectors(self, other_names: Iterable[str]) -> None:
        """Once, when a step has shown which tensors there are."""
        for name, pattern in sorted(self._unchecked):
            warn_if_unmatched(pattern, f'The collection "{name}"', [*self._members, *other_names])
        for collection in self._unconfigured:
            if not collection.include_regex and not collection.tensor_names:
                warn(str(InvalidCollectionConfiguration(collection.name)))
        self._unchecked, self._unconfigured = set(), []

    def _collections_of(self, name: str) -> list[Collection]:
        if name not in self._members:
            self._members[name] = [each for each in self.saved if _selects(each, name)]
            for collection in self._members[name]:
                collection.add_tensor_name(name)
                self.has_new_members = True
        return self._members[name]


def saved_collections(manager: CollectionManager, included: Iterable[str]) -> list[Collection]:
    named = [manager.get(name) for name in included]
    return list(manager.get_collections().values()) if CollectionKeys.ALL in included else named


def would_save(collections: Iterable[Collection], names: Iterable[str]) -> bool:
    return any(_selects(collection, name) for name in names for collection in collections)
