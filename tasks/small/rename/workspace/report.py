from prices import calc

ORDERS = [(80, 10), (60, 25)]

print("total:", sum(calc(price, discount) for price, discount in ORDERS))
