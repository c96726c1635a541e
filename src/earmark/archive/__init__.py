"""The output folder: its database, exports and report."""
