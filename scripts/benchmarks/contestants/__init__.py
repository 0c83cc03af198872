"""Programs that each run the backtest job in a process of their own."""
