"""The whole chain, from settings to a run folder."""
