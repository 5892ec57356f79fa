def initials(name):
    """The first letter of each word, in capitals and followed by a dot: "ada king" gives "A.K."."""
    raise NotImplementedError
