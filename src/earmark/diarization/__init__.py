"""Who spoke when in one call, and how likely that is to be right."""
