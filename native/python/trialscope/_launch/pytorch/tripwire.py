"""Starts the scout when the script first calls a module, or makes an optimizer or compiles, which both
import the compiler. Until then nothing else is imported, since the script may be setting that up."""

from types import ModuleType

from torch import nn

from trialscope._imports import after_import
from trialscope._launch.pytorch.calls import ModuleCalls
from trialscope._launch.session import Session


def _start_scout(session: Session, calls: ModuleCalls) -> None:
    from trialscope.pytorch._versions import refusal

    if (message := refusal()) is not None:
        return session.refuse(message)
    from trialscope._launch.pytorch.scout import Scout

    Scout(session, calls)


def connect(_: ModuleType, session: Session) -> None:
    calls, has_started = ModuleCalls(), False

    @session.guard
    def start(*_: object) -> None:
        nonlocal has_started
        if not has_started:
            has_started = True
            calls.listen(None)
            _start_scout(session, calls)

    def on_first_call(module: nn.Module) -> None:
        start()
        if calls.listener is not None:
            calls.listener(module)

    calls.listen(on_first_call)
    after_import("torch._dynamo", start)
