import unittest

from names import initials


class NamesTest(unittest.TestCase):
    def test_initials(self):
        self.assertEqual(initials("ada king"), "A.K.")
        self.assertEqual(initials("  one  two three "), "O.T.T.")
        self.assertEqual(initials(""), "")
