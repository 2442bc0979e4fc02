int quirks_level;
