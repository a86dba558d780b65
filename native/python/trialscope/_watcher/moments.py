"""What an adapter keeps of a model, so that a pass or an update can be looked into after the loop went on."""


class Moment:
    is_whole = False  # it has copies of what the loop's update will change

    def lend(self) -> None:
        """The meter then finds the model as it was."""
        raise NotImplementedError

    def take_back(self) -> None:
        """Whatever is lent, so that all is as it is now. If this is cut short, another call does the rest."""
        raise NotImplementedError
