"""The browser table. The page itself is in `static`."""
