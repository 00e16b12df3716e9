"""Results as Markdown tables, a line at a time."""


def header(*names):
    print()
    line(*names)
    print("|---" * len(names) + "|")


def line(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
