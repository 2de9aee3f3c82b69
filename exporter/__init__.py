"""From a scene to files: plan, bake, reduce, write, check."""
