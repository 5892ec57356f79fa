from shapes.circle import area
from shapes.text import show

print(show("area", area(2)))
