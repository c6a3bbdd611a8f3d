"""The errors that a user can act on, and the exit statuses. Each message is complete without a traceback."""

EXIT_FAILED = 1  # the command ran, but an expectation, a check or a goal was not met
EXIT_INTERRUPTED = 130


class EmuError(Exception):
    exit_status = 3


class InputError(EmuError):
    """A scenario, an option or a stored result is invalid."""

    exit_status = 2


class BufferBudgetError(InputError):
    """A switch's buffer is too small for its headroom. The message ends in `the buffer ...: raise ...`."""

    @property
    def problem(self) -> str:
        return "The buffer" + str(self).rpartition(": the buffer")[2].partition(": raise")[0] + "."

    @property
    def remedy(self) -> str:
        return "Raise" + str(self).rpartition(": raise")[2] + "."


class CannotRunError(EmuError):
    """The input is valid, but this machine or engine cannot run it."""


class ControllerError(InputError):
    """A user's congestion controller raised an error or set an invalid value."""
