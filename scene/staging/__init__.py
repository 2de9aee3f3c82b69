"""Sets the scene up for a take, and puts it back."""
