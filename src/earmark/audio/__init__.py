"""Recordings as samples and features."""
