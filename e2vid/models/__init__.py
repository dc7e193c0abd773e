"""Our networks and the peers, behind one interface."""
