"""Decides which clips an export bakes and which stay, for a plain export and for `--add`."""
