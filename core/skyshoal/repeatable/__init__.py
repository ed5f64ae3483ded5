"""Keeps users' code from depending on addresses, the hash seed and the global generators."""
