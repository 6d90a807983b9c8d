"""One file a method: its settings, its networks and its objective."""
