"""The sentences that say why a run came out as it did. `explanation.explain` is the entry point.

Each other module writes the sentences of one topic. A sentence follows from counters and settings, never from the
scenario's name. tests/support/explained.py checks every number in every sentence against the stored result.
"""
