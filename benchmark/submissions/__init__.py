"""A method's predictions on a dataset, and the file formats that they are read from."""
