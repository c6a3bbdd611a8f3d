"""The stored result: one pydantic model per table, and in it one definition of each key. See `keys.py`.

This package lies below `scenario`, because a scenario's expectations name these keys and are checked when it loads.
"""
