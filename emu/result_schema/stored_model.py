"""The base class of everything that emu stores as JSON."""

from pydantic import BaseModel, ConfigDict


class StoredModel(BaseModel):
    """Stored keys are a contract: never rename one, and give a new one a default, so that older files still open."""

    # Keys that a later release added are kept. Validators are built on first use, to keep start-up quick.
    model_config = ConfigDict(extra="allow", defer_build=True)
