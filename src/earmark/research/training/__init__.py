"""Fitting models and their calibration."""
