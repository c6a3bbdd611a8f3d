"""Reads what `emu check --json` prints."""


def findings_by_name(assessment):
    return {finding["name"]: finding for finding in assessment["checks"]}
