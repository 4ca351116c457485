"""Reading what users give us: files, settings, arguments and versioned names."""
