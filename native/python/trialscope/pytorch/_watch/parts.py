"""A loop may call the model's parts in place of the model, as in `model.encoder(x)`."""

from contextlib import ExitStack

from torch import nn

from trialscope._recorder.recording import Recording
from trialscope.pytorch._names import entry_points, named_modules, unwrapped
from trialscope.pytorch._observe.observer import Observer
from trialscope.pytorch._taps import Site, Taps
from trialscope.pytorch._unobserved import outside_graphs
from trialscope.pytorch._watch.taping import Taper


def tap_parts(
    taps: Taps, model: nn.Module, taper: Taper, observer: Observer, recording: Recording, leaving: ExitStack
) -> None:
    """Within a call of the model, these hooks do not so much as enter the guard."""

    def begin(site: Site, args: object, kwargs: object) -> None:
        taper.before_module(site.module, site.name, args, kwargs)
        if taper.open_module is site.module:
            observer.before_part(site, args, kwargs)

    def end(site: Site, output: object) -> None:
        taper.after_module(site.module, output)
        observer.after_call(site, output)

    on_beginning = outside_graphs(recording, begin, outlasts_recording=True)
    on_end = outside_graphs(recording, end, outlasts_recording=True)

    def before(site: Site, args: object, kwargs: object) -> None:
        if taper.open_module is None:
            on_beginning(site, args, kwargs)

    def after(site: Site, args: object, kwargs: object, output: object) -> None:
        if taper.open_module is site.module:
            on_end(site, output)

    leaving.callback(taps.remove_all)
    entries, names = list(entry_points(model)), {module: name for name, module in named_modules(model)}
    children = (child for entry in entries for child in unwrapped(entry).children())
    for part in dict.fromkeys(each for child in children for each in entry_points(child)):
        if part not in entries and (name := names.get(unwrapped(part))) is not None:
            taps.before(site := Site(name, part, ""), before)
            taps.after(site, after)
    taps.spare_fusible_layers(model)
