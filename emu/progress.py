"""How a run tells its caller what is going on. This base says nothing."""


class Progress:
    def note(self, sentence: str) -> None:
        """Something that the user should know now."""

    def begin(self, label: str) -> None:
        """A run starts."""

    def advance(self, fraction: float) -> None:
        """So much of the present run is done."""
