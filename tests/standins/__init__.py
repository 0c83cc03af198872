"""Real HTTP servers on loopback that play the services Magpie talks to."""
