"""The sweep folder, which is the only state that there is."""
