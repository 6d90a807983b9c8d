"""Feature tables as domains: reading their files, and telling features from ids and labels."""
