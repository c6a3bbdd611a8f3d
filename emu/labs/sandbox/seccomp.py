"""Takes from this process, for good, all but computing and the files that it has open.

A seccomp filter lets through only the system calls that those need. So there is no network, no file and no new
process, and this takes no privilege and no namespace.
"""

import ctypes
import os
import platform
import struct
import sys

# By machine: its audit number, and those of read, write, close, mmap, mprotect, munmap, brk, mremap, madvise, futex,
# rt_sigaction, rt_sigprocmask, rt_sigreturn, clock_gettime, getrandom, exit and exit_group.
_MACHINES = {
    "x86_64": (0xC000003E, (0, 1, 3, 9, 10, 11, 12, 25, 28, 202, 13, 14, 15, 228, 318, 60, 231)),
    "aarch64": (0xC00000B7, (63, 64, 57, 222, 226, 215, 214, 216, 233, 98, 134, 135, 139, 113, 278, 93, 94)),
}
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_AT, _MACHINE_AT = 0, 4
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050001  # the second fails the call with EPERM
_SET_SECCOMP, _FILTER_MODE, _SET_NO_NEW_PRIVILEGES, _SET_PARENT_DEATH_SIGNAL = 22, 2, 38, 1
_NOBODY = 65534
_MEMORY_BYTES = 2**30


def is_possible() -> bool:
    return sys.platform == "linux" and platform.machine() in _MACHINES


def confine(cpu_s: int) -> None:
    """Raises OSError if any part fails."""
    import resource  # Unix only
    import signal

    for limit, most in ((resource.RLIMIT_CPU, cpu_s), (resource.RLIMIT_AS, _MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (most, most))
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
    code = _filter(*_MACHINES[platform.machine()])
    instructions = ctypes.create_string_buffer(code)
    program = ctypes.create_string_buffer(struct.pack("HP", len(code) // 8, ctypes.addressof(instructions)))
    libc = ctypes.CDLL(None, use_errno=True)
    for option, value, pointer in (
        (_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0),
        (_SET_NO_NEW_PRIVILEGES, 1, 0),
        (_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program)),
    ):
        if libc.prctl(option, *map(ctypes.c_ulong, (value, pointer, 0, 0))):
            raise OSError(ctypes.get_errno(), f"prctl: {os.strerror(ctypes.get_errno())}")


def _filter(machine: int, calls: tuple[int, ...]) -> bytes:
    """Each instruction has a code, how many to skip if true and if false, and an operand."""
    instructions = [
        (_LOAD_WORD, 0, 0, _MACHINE_AT),
        (_JUMP_IF_EQUAL, 0, len(calls) + 1, machine),
        (_LOAD_WORD, 0, 0, _CALL_AT),
        *((_JUMP_IF_EQUAL, len(calls) - position, 0, call) for position, call in enumerate(calls)),
        (_RETURN, 0, 0, _REFUSE),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *each) for each in instructions)
