"""Lets several .blend files contribute clips to one actor."""
