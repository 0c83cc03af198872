"""What Magpie assumes of outside services, as checks that can be put to the real ones."""
