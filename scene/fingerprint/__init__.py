"""Hashes all that an asset's files depend on, to tell what has changed."""
