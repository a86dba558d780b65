"""What all frameworks' hooks share: smdebug's arguments, and its counting and saving of steps."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal

from trialscope._arrays import Reading
from trialscope._paths import TENSORBOARD_FOLDER, PathLike, local_folder, location_of
from trialscope._position import Position
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker
from trialscope._settings.job import Setup
from trialscope._typing import Self
from trialscope._values import check_name, flattened, is_disabled, mode_of
from trialscope.core import singleton_utils
from trialscope.core._schedule import SaveActions, Schedule
from trialscope.core._state_store import StateStore
from trialscope.core._tensorboard import TensorBoardExport
from trialscope.core.access_layer.utils import has_training_ended
from trialscope.core.collection import Collection, CollectionKeys
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.json_config import create_hook_from_json_config
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import AnySaveConfig, SaveConfig
from trialscope.exceptions import SMDebugTypeError, SMDebugValueError
from trialscope.modes import ModeKeys

__all__ = ["BaseHook"]

# A loop may begin with a step or two that hold nothing, such as a call that only builds the model.
_MOST_IDLE_STEPS = 3


@lru_cache(1 << 14)
def _without_collection(label: Label) -> Label:
    return label._replace(collection=None)


class Framework(ABC):
    """What a hook needs done to a framework's tensors and numpy's. It may deliver late, until `settle`."""

    always_saved: Sequence[str]

    def check_version(self, on_error: str) -> bool:
        """Whether the framework's version is supported. If it is not, this warns or raises."""
        return True

    @abstractmethod
    def new_collections(self) -> CollectionManager: ...

    @abstractmethod
    def worker(self) -> Worker:
        """A process that does not train, such as a parameter server, has a negative rank."""

    @abstractmethod
    def copy(self, value: object) -> Any:
        """It has a `shape`. Raises TypeError or ValueError for what a trial cannot hold."""

    @abstractmethod
    def reduce(self, value: Any, reduction: str) -> Any: ...

    @abstractmethod
    def export(self, value: Any, deliver: Callable[[object], None]) -> None:
        """Delivers the value in a form that the C core takes."""

    @abstractmethod
    def measure(self, value: Any, reading: Reading) -> None: ...

    @abstractmethod
    def settle(self) -> None: ...


class BaseHook:
    _framework_type: type[Framework]
    _default_schedule: ClassVar[dict[str, Any]] = {}  # where it is not SaveConfig's
    _how_to_save = "Choose what to save with include_collections, include_regex or save_all."

    def __init__(
        self,
        out_dir: PathLike | None = None,
        export_tensorboard: bool = False,
        tensorboard_dir: PathLike | None = None,
        dry_run: bool = False,
        reduction_config: ReductionConfig | None = None,
        save_config: AnySaveConfig | None = None,
        include_regex: str | Iterable[str] | None = None,
        include_collections: str | Iterable[str] | None = None,
        save_all: bool = False,
        include_workers: Literal["one", "all"] = "one",
        *,
        config: object = None,
        resume: bool = False,
        on_error: Literal["warn", "raise"] = "warn",
        max_bytes: int | None = None,
        sync: bool = False,
    ) -> None:
        """The arguments are smdebug's, and these.

        Args:
            config: The run's hyperparameters, as `watch` takes them.
            resume: Carry on after the last step of the trial that is in `out_dir`, if there is one.
            on_error: Whether a failure to record gives one warning, or raises `RecordingError`.
            max_bytes: The most disk that the trial's stored values may take. Statistics go on beyond it.
            sync: Sync each step to the disk, in the background, so that it survives a power cut.
        """
        if include_workers not in ("one", "all"):
            raise SMDebugValueError(f'include_workers must be "one" or "all", and is {include_workers!r}.')
        if not isinstance(reduction_config, ReductionConfig | None):
            raise SMDebugTypeError(
                f"reduction_config must be a ReductionConfig, and is {reduction_config!r}."
            )
        self.out_dir = location_of(out_dir, "out_dir")
        default_board = os.path.join(self.out_dir, TENSORBOARD_FOLDER) if export_tensorboard else None
        self.tensorboard_dir = (
            local_folder(tensorboard_dir, "tensorboard_dir") if tensorboard_dir else default_board
        )
        self.dry_run = dry_run
        self.save_all = save_all
        self.include_regex = include_regex
        self.save_all_workers = include_workers == "all"
        self.save_config = SaveConfig.parse(
            SaveConfig(**self._default_schedule) if save_config is None else save_config
        )
        self.reduction_config = reduction_config or ReductionConfig(save_raw_tensor=True)
        self.mode = ModeKeys.GLOBAL
        self.last_saved_step: int | None = None

        self._framework = self._framework_type()
        self.collection_manager = self._framework.new_collections()
        self.include_collections = self._choose_collections(flattened(include_collections))
        self._worker = self._framework.worker()
        self.worker = self._worker.name

        self._recording = Recording(self.out_dir, on_error, sync, max_bytes)
        self._position = Position()
        self._states: StateStore | None = None
        self._board: TensorBoardExport | None = None
        self._schedule: Schedule | None = None
        self._step_mode: ModeKeys | None = None  # while a step is open
        self._written: set[str] = set()
        self._scalars: dict[str, tuple[Any, float]] = {}
        self._custom: dict[str, Any] = {}
        self._given_names: set[str] = set()
        self._idle_steps: int | None = 0  # from the first that was due; None once anything has been saved
        is_included = self._worker.rank >= 0 if self.save_all_workers else self._worker.rank == 0
        if is_included and not (dry_run or is_disabled()) and self._framework.check_version(on_error):
            with self._recording.opening():
                self._open(resume)
        self._has_config = config is not None
        if self._has_config:
            self._recording.describe_job(config, Setup())
        self._attach()
        if not dry_run or singleton_utils.get_hook(hook_class=BaseHook) is None:
            singleton_utils.set_hook(self)

    @classmethod
    def create_from_json_file(cls, json_file_path: PathLike | None = None) -> Self:
        return create_hook_from_json_config(cls, json_file_path, cls._default_schedule)

    @property
    def step(self) -> int:
        """The global step that is under way, or -1 before the first."""
        self._recording.guard(self._catch_up)()
        return self._position.next_step - 1

    @property
    def mode_steps(self) -> dict[ModeKeys, int]:
        step = self.step
        return {mode: count - 1 for mode, count in self._position.next_in_mode.items()} | {
            ModeKeys.GLOBAL: step
        }

    def set_mode(self, mode: ModeKeys | str) -> None:
        """For the steps that begin from now on."""
        self._recording.guard(self._catch_up)()
        self.mode = mode_of(mode)

    def get_collection(self, name: str, create: bool = True) -> Collection:
        return self.collection_manager.get(name, create)

    def get_collections(self) -> dict[str, Collection]:
        return self.collection_manager.get_collections()

    def add_collection(self, collection: Collection) -> None:
        if not isinstance(collection, Collection):
            raise SMDebugTypeError(f"A Collection is needed, and this is {collection!r}.")
        self.collection_manager.add(collection)

    def export_collections(self) -> None:
        """A hook does this by itself whenever they change."""
        self._recording.guard(self._export_collections)()

    def save_scalar(
        self, name: str, value: object, sm_metric: bool = False, timestamp: float | None = None
    ) -> None:
        """Saves "scalar/<name>" with this step if that is saved, and else with the next that is."""
        number = self._copy_of(f"scalar/{name}", value)
        if number is not None and any(size != 1 for size in number.shape):
            raise SMDebugTypeError(f'"{name}" must be one number, and has the shape {tuple(number.shape)}.')
        if number is not None:
            self._recording.guard(self._keep_scalar)(f"scalar/{name}", number, timestamp)

    def save_tensor(
        self,
        tensor_name: str,
        tensor_value: object,
        collections_to_write: str | Iterable[str] = CollectionKeys.DEFAULT,
    ) -> None:
        """Saves a value with the step of the next forward or backward pass, if that step is saved."""
        value = self._copy_of(tensor_name, tensor_value)
        if value is not None:
            self._recording.guard(self._keep_tensor)(tensor_name, value, flattened(collections_to_write))

    def close(self) -> None:
        """Writes what is left, marks the run as ended, and removes every hook. It also runs at exit."""
        try:
            self._recording.close(self._finish)
        finally:
            self._detach()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in a pickled model or a DataLoader's worker, records nothing."""
        return type(self), (self.out_dir, False, None, True)

    # For a framework's hook to fill in

    def _attach(self) -> None:
        pass

    def _detach(self) -> None:
        pass

    def _catch_up(self) -> None:
        """Begins any steps that the framework could not report as they began."""

    def _complete_collections(self) -> None:
        pass

    # The rest runs under the recording's guard, but for opening

    def _choose_collections(self, named: list[str]) -> list[str]:
        if self.include_regex is not None:
            self.get_collection(CollectionKeys.DEFAULT).include(self.include_regex)
            named.append(CollectionKeys.DEFAULT)
        if self.save_all:
            self.get_collection(CollectionKeys.ALL).include(".*")
            named.append(CollectionKeys.ALL)
        return list(dict.fromkeys([*named, *self._framework.always_saved]))

    def _open(self, resume: bool) -> None:
        worker = self._worker if self.save_all_workers else self._worker._replace(world_size=1)
        self._recording.place.on_move = lambda address: setattr(self, "out_dir", address)
        self._recording.take_over(worker, resume)
        self._states = states = StateStore.from_environment()
        if states is not None and states.position is not None:
            resume, self._position, self.last_saved_step = True, states.position, states.last_saved_step
        elif resume:
            self._position = self._recording.place.resumed_position()
        elif states is not None:  # a spot job that was stopped before its first checkpoint starts over
            resume = not self._recording.place.look_back(has_training_ended)
        self.collection_manager.set_num_workers(worker.world_size)
        self._recording.open(resume, self.close)
        if self.tensorboard_dir is not None and worker.rank == 0 and self._recording.is_on:
            folder = self._recording.place.on_disk(self.tensorboard_dir)
            self._board = TensorBoardExport(folder, is_uploaded=folder != self.tensorboard_dir)

    def _copy_of(self, name: str, value: object) -> Any:
        if not self._recording.is_on:
            return None
        try:
            check_name(name)
            return self._framework.copy(value)
        except Exception as error:
            self._recording.warn_once(f'"{name}" is not saved. {error}')
            return None

    def _keep_scalar(self, name: str, number: Any, timestamp: float | None) -> None:
        self._catch_up()
        self._given_names.add(name)
        self._scalars[name] = number, timestamp or 0
        if self._board is not None:
            self._framework.measure(number, reading := Reading())
            self._board.add(name, reading, True, timestamp)

    def _keep_tensor(self, name: str, value: Any, collections: list[str]) -> None:
        self._catch_up()
        self._given_names.add(name)
        self._custom[name] = value
        for collection in map(self.get_collection, collections):
            if self._schedule is not None and not collection.has_tensor_name(name):
                self._schedule.has_new_members = True
            collection.add_tensor_name(name)

    def _export_collections(self) -> None:
        self._recording.writer.merge_collections(json.dumps(self.collection_manager.to_json_dict()))

    @property
    def _is_saving(self) -> bool:
        return self._step_mode is not None and self._schedule is not None and self._schedule.is_due

    def _look_ahead(self) -> Schedule:
        """Ends the open step, and turns the schedule to the next, which may yet come to nothing."""
        self._end_step()
        if self._schedule is None:
            self._complete_collections()
            self._schedule = Schedule(
                self.collection_manager, self.include_collections, self.save_config, self.reduction_config
            )
        self._schedule.begin_step(self.mode, self._position.next_in(self.mode))
        return self._schedule

    def _begin_step(self) -> None:
        self._look_ahead()
        mode, mode_step = self.mode, self._position.next_in(self.mode)
        self._recording.writer.begin_step(self._position.take(mode), mode.value, mode_step)
        self._step_mode = mode

    def _end_step(self, is_last: bool = False) -> None:
        schedule, mode = self._schedule, self._step_mode
        if schedule is None or mode is None:
            return
        if schedule.is_due or is_last:
            scalars, self._scalars = self._scalars, {}
            for name, (number, timestamp) in scalars.items():
                self._write(Label(name, "metric"), number, timestamp)
        if is_last:
            self._save_custom_tensors()
        self._framework.settle()
        if is_last or (schedule.is_due and mode in (ModeKeys.TRAIN, ModeKeys.GLOBAL)):
            schedule.warn_of_idle_selectors(self._given_names)
        if schedule.has_new_members:
            schedule.has_new_members = False
            self._export_collections()
        step = self._position.next_step - 1
        self._note_idleness(schedule.is_due)
        if self._written:
            self.last_saved_step = step
            self._written.clear()
        self._step_mode = None
        self._write_out_step(mode)
        if self._board is not None:
            self._board.end_step(step, mode)
        if self._states is not None:
            self._states.save_if_checkpointed(self._position, self.last_saved_step)

    def _note_idleness(self, is_due: bool) -> None:
        if self._written or self._idle_steps is None:
            self._idle_steps = None
        elif is_due or self._idle_steps > 0:
            self._idle_steps += 1
            if self._idle_steps >= _MOST_IDLE_STEPS:
                self._warn_if_idle()

    def _warn_if_idle(self) -> None:
        if self._idle_steps:
            self._recording.warn_once(f"Nothing is being saved. {self._how_to_save}")

    def _finish(self) -> None:
        self._catch_up()
        if self._step_mode is None and (self._scalars or self._custom):
            self._begin_step()
        self._end_step(is_last=True)
        self._warn_if_idle()
        if self._idle_steps == 0 and self._schedule is not None:
            self._recording.warn_once("Nothing was saved, since no step was due. Check save_config.")
        self._export_collections()

    def _actions(self, name: str) -> SaveActions | None:
        return self._schedule.actions(name) if self._schedule is not None and self._is_saving else None

    def _save(self, label: Label, value: Any, actions: SaveActions) -> None:
        name = label.name
        if name in self._written or 0 in value.shape:  # smdebug cannot read an empty tensor
            return
        if label.collection is not None:  # the collection manager lists it, and not its reductions
            label = _without_collection(label)
        if actions.saves_shape:
            self._emit(label, list(value.shape))
        for reduction in actions.reductions:
            reduced = self._framework.reduce(value, reduction)
            self._write(label._replace(name=f"smdebug/reductions/{reduction}/{name}"), reduced)
        if actions.saves_value:
            self._write(label, value)
        self._written.add(name)
        if self._board is not None and (actions.is_scalar or actions.histogram_collection):
            self._framework.measure(value, reading := Reading())
            if actions.is_scalar:
                self._board.add(name, reading, True)
            if actions.histogram_collection:
                self._board.add(f"{actions.histogram_collection}/{name}", reading, False)

    def _save_custom_tensors(self) -> None:
        custom, self._custom = self._custom, {}
        for name, value in custom.items() if self._is_saving else ():
            self._write(Label(name), value)

    def _write(self, label: Label, value: Any, timestamp: float = 0) -> None:
        if label.name not in self._written:
            self._written.add(label.name)
            self._framework.export(value, lambda tensor: self._emit(label, tensor, timestamp))

    def _emit(self, label: Label, content: object, timestamp: float = 0) -> None:
        """Every write to the open step goes through here."""
        self._recording.writer.write_tensor(label, content, timestamp)

    def _write_out_step(self, mode: ModeKeys) -> None:
        self._recording.end_step()
