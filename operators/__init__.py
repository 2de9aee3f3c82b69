"""These are Blender's operators. They read properties, call the layers below, and report."""
