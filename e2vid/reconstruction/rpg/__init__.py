"""How rpg_e2vid cuts, finishes, names and shows frames, on top of `Reconstructor`."""
