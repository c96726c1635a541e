"""An archive in the formats that other tools read."""
