"""The clock and the bus. They know components only by their stage, topics and next due time."""
