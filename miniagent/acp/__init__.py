"""The Agent Client Protocol, by which an editor holds conversations with the agent."""
