"""Models and lists: fetched once a machine and pinned by checksum."""
