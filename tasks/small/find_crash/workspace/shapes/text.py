def show(name, value):
    return f"{name}: {value:.2f}"
