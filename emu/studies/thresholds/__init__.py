"""The ECN thresholds that check and tune may try."""
