"""Hosts agents: an asyncio loop on the scenario's clock, and the `Node` that each one holds."""
