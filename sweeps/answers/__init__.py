"""A task's answer: what is known of it, choosing it again with a few labels, and exporting it."""
