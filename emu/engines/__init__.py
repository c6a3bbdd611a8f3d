"""The two engines. Each takes a Plan and returns a Recording."""
