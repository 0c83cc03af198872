"""The audition: the ranking test on past days."""
