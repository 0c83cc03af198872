"""From an allowed trade to a booked fill, stops included."""
