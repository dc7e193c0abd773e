"""Getting at the bytes of a file that is compressed, zipped or cut off."""
