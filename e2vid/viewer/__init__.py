"""`e2vid view`: a player puts pictures on a screen, which a server mirrors to a page."""
