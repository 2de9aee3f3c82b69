"""Reads, drafts and draws state graph files."""
