"""The base of all that is stored. Its keys are a contract: add to them, with defaults, and rename nothing."""

from pydantic import BaseModel, ConfigDict


class StoredModel(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)  # keys that a later release added survive
