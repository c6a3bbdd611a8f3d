"""The plots of a result, drawn with matplotlib."""
