"""A run's folder: writing it, and reading it back. Plugins read it through `skyshoal.Result`."""
