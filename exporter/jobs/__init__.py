"""Runs exports in other processes, in batches and on a cluster."""
