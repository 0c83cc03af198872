"""The council: agents vote on a pair, and one of them may veto a buy."""
