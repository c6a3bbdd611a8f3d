"""What several commands share: options, progress display and output."""
