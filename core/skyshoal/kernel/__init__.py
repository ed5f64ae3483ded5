"""The clock, the bus, and the components that wrap backends. Not for plugins."""
