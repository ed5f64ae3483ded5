"""Mission files, and the agent that flies them."""
