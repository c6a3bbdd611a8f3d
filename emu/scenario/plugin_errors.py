"""Reports an exception in a user's controller as bad input, with their file and line."""

import inspect
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType

from emu.errors import ControllerError, InputError


def user_methods(controller_type: type) -> list[FunctionType]:
    """Those that the user wrote."""
    own_bases = [base for base in controller_type.__mro__ if not base.__module__.startswith("emu.")]
    return [each for base in own_bases for each in vars(base).values() if inspect.isfunction(each)]


def as_controller_error(error: Exception, files: list[str]) -> InputError | None:
    """The error as the user's own, if it passed through one of their files."""
    places = [
        # A class that came to the netns worker by value has lost its file's name, but its globals have not.
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in files
    ]
    hint = ". Times are whole picoseconds: use int(...)" * ("i64 object expected" in str(error))
    return ControllerError(f"{places[-1]}: {type(error).__name__}: {error}{hint}") if places else None


@contextmanager
def reporting_plugin_errors(controller_classes: Iterable[type]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        files = [method.__code__.co_filename for each in controller_classes for method in user_methods(each)]
        if blamed := as_controller_error(error, files):
            raise blamed from error
        if files and isinstance(error, AttributeError | TypeError):
            hint = "does its __init__ take `context`, and call super().__init__(context)?"
            raise ControllerError(f"{files[0]}: a controller failed with {error!r}: {hint}") from error
        raise
