"""The standard names of DSCP values (RFC 2474, 2597 and 3246)."""

DSCP_NAMES = {
    "default": 0,
    "be": 0,
    "ef": 46,
    **{f"cs{selector}": 8 * selector for selector in range(8)},
    **{f"af{group}{drop}": 8 * group + 2 * drop for group in range(1, 5) for drop in range(1, 4)},
}
