"""Turns a scene into an actor's files. `export_actor.py` shows the steps in order."""
