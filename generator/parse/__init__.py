"""Reads the headers and the tables of api/."""
