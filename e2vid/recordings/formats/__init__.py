"""One `Reader` for each file format. `opening` chooses among them."""
