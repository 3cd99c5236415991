"""Reading users' files as messages. Start at `importer.py`; `formats/` has the services' own."""
