"""What analysts and councils do between their slots."""
