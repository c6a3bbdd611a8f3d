"""Irreversibly restricts this process to computing, and to the files that it has open already.

A seccomp filter allows only the system calls needed for that, so the process cannot use the network, open a file or
start another process. This needs no privileges and no namespaces.
"""

import ctypes
import os
import platform
import struct
import sys

# The audit number, and the syscalls read, write, close, mmap, mprotect, munmap, brk, mremap, madvise, futex,
# rt_sigaction, rt_sigprocmask, rt_sigreturn, clock_gettime, getrandom, exit and exit_group.
_ALLOWED_CALLS_BY_ARCH = {
    "x86_64": (0xC000003E, (0, 1, 3, 9, 10, 11, 12, 25, 28, 202, 13, 14, 15, 228, 318, 60, 231)),
    "aarch64": (0xC00000B7, (63, 64, 57, 222, 226, 215, 214, 216, 233, 98, 134, 135, 139, 113, 278, 93, 94)),
}
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_SYSCALL_OFFSET, _ARCH_OFFSET = 0, 4
_ALLOW, _DENY = 0x7FFF0000, 0x00050001  # the second fails the call with EPERM
_SET_SECCOMP, _FILTER_MODE, _SET_NO_NEW_PRIVILEGES, _SET_PARENT_DEATH_SIGNAL = 22, 2, 38, 1
_NOBODY_ID = 65534
_MAX_MEMORY_BYTES = 2**30


def is_supported() -> bool:
    return sys.platform == "linux" and platform.machine() in _ALLOWED_CALLS_BY_ARCH


def confine(cpu_s: int) -> None:
    """Raises OSError if any part fails."""
    import resource  # Unix only
    import signal

    for limit, maximum in (
        (resource.RLIMIT_CPU, cpu_s),
        (resource.RLIMIT_AS, _MAX_MEMORY_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (maximum, maximum))
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(_NOBODY_ID)
        os.setuid(_NOBODY_ID)
    code = _build_filter(*_ALLOWED_CALLS_BY_ARCH[platform.machine()])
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


def _build_filter(audit_arch: int, calls: tuple[int, ...]) -> bytes:
    """A classic BPF program. Each instruction is an opcode, a jump if true, a jump if false, and an operand."""
    instructions = [
        (_LOAD_WORD, 0, 0, _ARCH_OFFSET),
        (_JUMP_IF_EQUAL, 0, len(calls) + 1, audit_arch),
        (_LOAD_WORD, 0, 0, _SYSCALL_OFFSET),
        *((_JUMP_IF_EQUAL, len(calls) - position, 0, call) for position, call in enumerate(calls)),
        (_RETURN, 0, 0, _DENY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)
