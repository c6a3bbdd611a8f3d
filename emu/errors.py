"""Failures that the user can act on. Each message is complete without a traceback."""


class EmuError(Exception):
    exit_status = 3


class InputError(EmuError):
    """A scenario, option or stored result is wrong."""

    exit_status = 2


class BufferBudgetError(InputError):
    """A switch's buffer is too small for what is set aside in it. The message ends in `PROBLEM: raise ...`."""

    @property
    def problem(self) -> str:
        return "The buffer" + str(self).rpartition(": the buffer")[2].partition(": raise")[0] + "."

    @property
    def remedy(self) -> str:
        return "Raise" + str(self).rpartition(": raise")[2] + "."


class CannotRunError(EmuError):
    """The input is fine, but this machine or engine cannot run it."""


class ControllerError(InputError):
    """A user's own controller went wrong."""
