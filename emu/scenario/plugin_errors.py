"""Reports an exception in a user's controller as bad input, with the user's file and line."""

import inspect
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType

from emu.errors import ControllerError, InputError


def user_methods(controller_type: type) -> list[FunctionType]:
    """The methods that the user wrote, without those that are inherited from emu."""
    user_bases = [base for base in controller_type.__mro__ if not base.__module__.startswith("emu.")]
    return [member for base in user_bases for member in vars(base).values() if inspect.isfunction(member)]


def as_controller_error(error: Exception, files: list[str]) -> InputError | None:
    """A ControllerError that points at the user's code, or None if the traceback has none of these files."""
    locations = [
        # In a class that was sent to the netns worker by value, only the globals still have the file's name.
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in files
    ]
    hint = ". Times are whole picoseconds: use int(...)" * ("i64 object expected" in str(error))
    return ControllerError(f"{locations[-1]}: {type(error).__name__}: {error}{hint}") if locations else None


@contextmanager
def reporting_plugin_errors(controller_classes: Iterable[type]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        files = [method.__code__.co_filename for cls in controller_classes for method in user_methods(cls)]
        if controller_error := as_controller_error(error, files):
            raise controller_error from error
        if files and isinstance(error, AttributeError | TypeError):
            hint = "does its __init__ take `context`, and call super().__init__(context)?"
            raise ControllerError(f"{files[0]}: a controller failed with {error!r}: {hint}") from error
        raise
