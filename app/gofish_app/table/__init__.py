"""What the browser table and the terminal table share: matches, bots, hints and wording."""
