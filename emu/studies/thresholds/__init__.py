"""The ECN thresholds that a study may try."""
