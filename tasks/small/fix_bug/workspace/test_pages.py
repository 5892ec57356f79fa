import unittest

from pages import page, page_count


class PagesTest(unittest.TestCase):
    def test_page(self):
        self.assertEqual(page([1, 2, 3, 4, 5], 2, 2), [3, 4])

    def test_count(self):
        self.assertEqual(page_count([1, 2, 3, 4], 2), 2)
        self.assertEqual(page_count([1, 2, 3, 4, 5], 2), 3)
        self.assertEqual(page_count([], 2), 0)
