"""The files and encodings of Prophesee's cameras."""
