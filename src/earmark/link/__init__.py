"""Clustering the sides of many calls into speakers, and putting names on them."""
