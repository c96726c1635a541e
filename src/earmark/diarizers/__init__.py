"""From a track to who spoke when."""
