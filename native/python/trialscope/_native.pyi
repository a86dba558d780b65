"""The C core. Its source is in native/python/binding/."""

from collections.abc import Callable, Sequence
from mmap import mmap
from typing import Any, Generic, Protocol, TypeAlias, TypeVar, final

from typing_extensions import Buffer

_Result = TypeVar("_Result")
_OwnLabel = TypeVar("_OwnLabel")
# A buffer, a DLPack capsule, or (dtype, shape, C-ordered buffer or tuple of UTF-8 strings).
_Tensor: TypeAlias = object
# As _recorder.labels.Label has it.
_Label: TypeAlias = tuple[str, str, str | None, str, str, str, str]
_Room: TypeAlias = tuple[int, int, int]
# A value, its statistics alone, or its shape alone.
_Content: TypeAlias = _Tensor | Measurement | list[int]
# From each (kind, path, offset, size) to its (outcome, bytes). Without one, the location is a folder on disk.
_Serve: TypeAlias = Callable[[list[tuple[int, str, int, int]]], list[tuple[int, bytes]]]

SILENCE_MS: int  # after which a lease's holder is given up
VERSION: str

# The layout of a trial, from shared/format/paths.h.
ATTEMPTS_FOLDER: str
CLOSED_FOLDER: str
COLLECTIONS_FOLDER: str
DIGEST_FOLDER: str
DIGEST_WORKERS_FOLDER: str
END_MARKER: str
EVENTS_FOLDER: str
INDEX_FOLDER: str
JOURNAL: str
LARGE_STEP: int
LARGE_STEP_ROUNDS: int
ROSTER: str
TRACES_FOLDER: str
UNFINISHED_SUFFIX: str

class Error(Exception):
    args: tuple[str, str]  # a code such as "not_found", and a message

class Gate:
    """Lets one thread in at a time. Its guards call `_fail(error)` and `_note_cost(began, ended)`.

    The latter, which may be None, is given the outermost guard's times, by `time.perf_counter`.
    """

    is_on: bool

@final
class Guard:
    """Calls `work`, within a new `block()`, and with a compiler turned off by `switch(None)`.

    Through a gate it gives None, raises only what `_fail` does, and does nothing once the gate is off, unless
    it `outlasts` that. `otherwise` is called instead, outside the gate and the block, if all the tests of
    any of the `signs` are true, or if one raises.
    """

    def __new__(
        cls,
        work: Callable[..., object],
        gate: Gate = ...,
        *,
        outlasts: bool = False,
        switch: Callable[[Any], object] = ...,
        block: Callable[[], object] = ...,
        signs: tuple[tuple[Callable[[], object], ...], ...] = ...,
        otherwise: Callable[..., object] = ...,
    ) -> Guard: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

# Calls `work`, and leaves that time out of the run's own cost: for a wait for the model's work on a device.
def uncounted(work: Callable[..., _Result], /, *arguments: object) -> _Result: ...

# For each in turn: its size, and then each key with its value.
def pack_tables(tables: list[dict[str, Any]], /) -> tuple[Any, ...]: ...

@final
class Lease:
    """Raises Error("exists") while another process holds it. See native/src/system/lease.h."""

    def __new__(cls, folder: bytes, name: str, /) -> Lease: ...
    def release(self) -> None: ...

# "none", "alive", "gone" or "silent"; and the holder's host and process. Waiting takes a few seconds.
def find_holder(folder: bytes, name: str, waits: bool, /) -> tuple[str, str, int]: ...

@final
class Measurement:
    count: int
    zeros: int
    nan: int
    positive_inf: int
    negative_inf: int
    min: float  # this and the next five are of the finite values
    max: float
    mean: float
    std: float
    l1: float
    l2: float
    number: float | None  # of a tensor with one element
    is_finite: bool
    bins: tuple[tuple[float, float, int], ...]

class _Form(Protocol):
    """A tuple that starts with these."""

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def size(self) -> int: ...

class Reading:
    """A place for a tensor's measurement, which an accelerator delivers later."""

    measurement: Measurement
    form: _Form  # of the tensor, while an accelerator owes its figures
    @property
    def is_delivered(self) -> bool: ...

@final
class Entry(Reading, Generic[_OwnLabel]):
    label: _OwnLabel
    def __new__(cls, label: _OwnLabel, measurement: Measurement | None = None, /) -> Entry[_OwnLabel]: ...

def are_finite(entries: list[Entry[_OwnLabel]], /) -> bool: ...
def measure(tensor: _Tensor, dense_shape: Sequence[int] = ..., /) -> Measurement: ...
def from_device(dtype: str, shape: Sequence[int], figures: object, /) -> Measurement: ...
def from_device_blocks(
    dtype: str, shape: Sequence[int], blocks: object, sample: object, /
) -> Measurement: ...

# The parcel has a row for each reading, and then their slots.
def from_device_rows(parcel: object, readings: list[Reading], /) -> None: ...

# Of where and how they lie, by the DLPack exchange of their type. None if one, other than None, cannot tell.
def fingerprint(tensor_type: type, exchange: object, tensors: Sequence[object], /) -> bytes | None: ...

@final
class Ledger:
    """How much of a stream's memory for figures is taken, and for which readings."""

    tables: int  # one for each reading
    records: int
    loose_words: int
    slots: int  # that the tables' histograms can fill
    # Each is an address, a stride and a count. With a negative stride it is filled downwards.
    def lay_out(self, tables: _Room, records: _Room, loose_words: _Room, /) -> None: ...
    # Gives the three addresses, or None if there is no room.
    def claim(
        self, readings: Sequence[Reading], records: int, slots: int, loose_words: int, /
    ) -> tuple[int, int, int] | None: ...
    def release(self, tables: int, /) -> None: ...  # the last that were claimed
    def clear(self) -> list[Reading]: ...

@final
class Relauncher:
    """Measures a tensor as one of the same form was, if that launch's ledger has room and is not empty."""

    def __new__(cls, tensor_type: type, exchange: object, /) -> Relauncher: ...
    def remember(self, tensor: object, divisor: object, launch: tuple[object, ...], /) -> None: ...
    def measure(self, tensor: object, reading: Reading, divisor: object, /) -> bool: ...  # whether it has
    def forget(self) -> None: ...

def xla_handler() -> object: ...  # a capsule of the custom call from a tensor to `figures`
def pool(a: Measurement, b: Measurement, /) -> Measurement: ...  # of the elements of both

# With a divisor, the figures are those of the quotients, in float32. See native/src/measure/measure_all.h.
def measure_all(tensors: list[_Tensor], threads: int = 1, divisor: float = 1, /) -> list[Measurement]: ...
def measure_number(number: float, /) -> Measurement: ...
def reduce(tensor: _Tensor, reduction: str, /) -> float: ...
def finiteness(tensor: _Tensor, /) -> int: ...  # 0 if it is finite, 2 if it holds NaN, and otherwise 1
def dead_share(tensor: _Tensor, axis: int, /) -> float: ...  # of the units that are nowhere above 0

@final
class Copies:
    """Of tensors, or of about one element in each one's stride. It keeps its memory from take to take."""

    def take(self, tensors: list[_Tensor], strides: list[int], threads: int, /) -> None: ...
    # For each: the L2 norms of its copy and of the change, and whether it is finite; or None if it has
    # another form now. Unless it `tests_all`, only the sampled elements are read.
    def compare(
        self, tensors: list[_Tensor | None], tests_all: bool, threads: int, /
    ) -> list[tuple[float, float, bool] | None]: ...

# Each has the members of trc_suspect, in order.
def find_origin(
    suspects: tuple[tuple[str, int, int, int, bool, bool, bool], ...], counts_gradients: bool, /
) -> int | None: ...
def is_named_as_loss(name: str, /) -> bool: ...
def step_paths(step: int, worker: str, /) -> tuple[str, str]: ...
def step_of_file(path: str, worker: str, /) -> int | None: ...  # if it is their event or index file
def worker_paths(worker: str, /) -> tuple[str, str, str]: ...  # collections, digest folder, closed marker
def roster(worker_folders: str, /) -> bytes: ...  # with a NUL between one and the next

# For a run that was resumed blind. `base` is the journal, or the collections, of the trial that it joins.
# A segment gets a new path, and a new end from an offset on. A journal takes the new paths, as `roster` does.
def graft_segment(base: bytes, worker: str, path: str, content: mmap, /) -> tuple[str, int, bytes]: ...
def graft_journal(base: bytes, journal: bytes, grafted_paths: str, /) -> bytes: ...
def names_a_secret(name: str, /) -> bool: ...
def graft_collections(base_journal: bytes, base: bytes, collections: bytes, /) -> bytes: ...
def summary(tag: str, step: int, wall_time: float, content: float | Measurement, /) -> bytes: ...
def decode_record(
    rest: Buffer, checks: bool, /
) -> tuple[int, str, int, int, int, str, tuple[int, ...], bytearray]: ...

@final
class Writer:
    def __new__(
        cls,
        directory: bytes,
        worker: str,
        worker_count: int,
        resumes: bool,
        syncs: bool = False,
        max_bytes: int = 0,
        copy_seconds: float = 0,  # how often the folder is published, if it is
        /,
    ) -> Writer: ...
    def begin_step(self, step: int, mode: int, mode_step: int, /) -> None: ...
    def write_tensor(self, label: _Label, content: _Content, time: float = 0, /) -> None: ...
    # A whole step, from the arguments of write_tensor, so that Ctrl-C cannot cut it. It replaces one that was
    # written before. Gives the size of its event file: if that is passed back, with the same values and time,
    # the file is left in place. Of several with one name, the first counts.
    def write_step(
        self,
        step: int,
        mode: int,
        mode_step: int,
        time: float,
        tensors: Sequence[Entry[Any] | tuple[_Label, _Content] | tuple[_Label, _Content, float]],  # a list
        kept_size: int,
        /,
    ) -> int: ...
    # Between steps. Each goes with that global step whenever it is written from then on, and the last counts.
    def write_trace(self, step: int, json: bytes, /) -> None: ...
    def write_observations(self, step: int, json: bytes, /) -> None: ...
    def write_replay(self, step: int, chunks: Sequence[Buffer], /) -> bool: ...  # if it fitted max_bytes
    # A stretch that recording took from the run, in seconds of one clock. Later steps store the totals.
    def note_cost(self, began: float, ended: float, /) -> None: ...
    def merge_collections(self, text: str, /) -> None: ...
    def set_settings(self, hyperparameters: str, environment: str, /) -> None: ...  # JSON, which it masks
    def end_step(self) -> None: ...
    def stores_values(self) -> bool: ...  # until one has not fitted max_bytes
    def flush(self) -> None: ...
    def finish(self) -> None: ...

@final
class StepFile:
    def __new__(cls, directory: bytes, worker: str, step: int, checksums: bool, /) -> StepFile: ...
    def write_value(
        self, name: str, tensor: _Tensor, mode: int, mode_step: int, is_indexed: bool, time: float, /
    ) -> None: ...
    def write_shape(self, name: str, shape: Sequence[int], mode: int, mode_step: int, /) -> None: ...
    def finish(self) -> None: ...

@final
class Reader:
    def __new__(cls, location: bytes, /) -> Reader: ...
    def ask(self, request: bytes, serve: _Serve | None, /) -> tuple[bytes, bytearray]: ...
    def reloads(self) -> int: ...

def run_command(act: Callable[[bytes, bytes], tuple[bool, bytes]], /) -> int: ...
