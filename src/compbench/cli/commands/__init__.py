"""One module for each command, with its options and the text that it prints.

Every module here is imported at start-up, so each imports slow libraries only inside its functions.
"""
