"""Turns shader nodes into glTF materials."""
