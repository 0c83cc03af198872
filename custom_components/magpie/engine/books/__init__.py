"""The rules of money. Pure functions make entries; `Books` applies them."""
