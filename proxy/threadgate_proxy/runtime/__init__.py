"""Talking to the Runtime. Every difference between its versions stays in here."""
