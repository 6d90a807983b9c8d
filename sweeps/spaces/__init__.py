"""From YAML and flags to a plan: everything about a sweep that is known before it runs."""
