"""A stand-in for X-Plane: its UDP protocol over JSBSim's flight models.

Nothing here imports the backend's codec, so that a mistake in one shows against the other.
"""
