"""Where vehicles start, how they move, and the traffic between them, with no agent to write."""

SKYSHOAL_API = 1
