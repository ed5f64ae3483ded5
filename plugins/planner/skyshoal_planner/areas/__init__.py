"""From the files that describe an area to its cells."""
