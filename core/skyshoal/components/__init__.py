"""The components that wrap backends: they turn frames into calls, and results into frames."""
