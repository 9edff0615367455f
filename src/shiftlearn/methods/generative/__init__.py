"""Methods that train a generator beside the classifier."""
