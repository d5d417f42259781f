"""Stored fits: netCDF in ArviZ's group layout, with a JSON manifest."""
