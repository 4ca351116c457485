"""One module for each command. Each has `register(app)`, and imports the library only when run,
so that `gofish --help` is instant."""
