"""Has Cycles bake expressions of shader nodes to pixels."""
