"""Tables, plots and pages of a check, a sweep or a tuning."""
