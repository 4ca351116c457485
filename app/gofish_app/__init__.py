"""The `gofish` command, and the tables in the terminal and the browser."""
