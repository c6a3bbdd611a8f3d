"""Checks a frame's invariant CRC."""

from emu.wire import headers


def has_valid_icrc(frame, ip_offset=14):
    return headers.icrc(frame, ip_offset, headers.icrc_prefix(frame, ip_offset)) == frame[-4:]
