"""The forms of the config, options and subentry flows, one topic to a module."""
