"""Refits weights and adds correctives, where plain skinning misses the tolerance."""
