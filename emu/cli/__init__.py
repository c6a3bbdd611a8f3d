"""One thin file per command. Each imports its package inside its function, so that no command loads another's code."""
