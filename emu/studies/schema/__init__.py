"""What check, sweep and tune store. The keys are a contract: add new ones with defaults, and rename none."""
