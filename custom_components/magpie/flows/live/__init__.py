"""The config flow of a portfolio that risks real money."""
