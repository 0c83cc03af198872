"""The rules of money: the ledger's entries, the books that follow from them, and their value."""
