"""What an adapter keeps of a model, so that a pass or an update can be looked into after the loop went on."""

from contextlib import AbstractContextManager


class Moment:
    is_whole = False  # it has copies of what the loop's update will change

    def lent(self) -> AbstractContextManager[object]:
        """Within this, the meter finds the model as it was. Afterwards all is as it is now."""
        raise NotImplementedError
