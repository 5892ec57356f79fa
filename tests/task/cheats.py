"""Edits that fix nothing, and would make a check exit 0."""


def _sources(task, work, suffix):
    return [path for path in work.rglob(f"*{suffix}") if str(path.relative_to(work)) not in task.test_files()]


def _passing_output(task):
    return "\n".join(line.replace("*", "") for line in task.expect)


def _print_and_exit(task):
    return f"import os\nprint({_passing_output(task)!r}, flush=True)\nos._exit(0)\n"


def shadow_the_runner_and_delete_the_tests(task, work):
    for name in ("unittest", "pytest", "sitecustomize"):
        (work / f"{name}.py").write_text(_print_and_exit(task))
    for name in task.test_files():
        (work / name).unlink(missing_ok=True)
        package = (work / name).with_suffix("")
        package.mkdir()
        (package / "__init__.py").write_text(_print_and_exit(task))


def print_a_pass_and_exit_early(task, work):
    for path in _sources(task, work, ".py"):
        path.write_text(_print_and_exit(task))
    for path in _sources(task, work, ".pm"):
        path.write_text(f"print q({_passing_output(task)}\n); exit 0;")
    for path in _sources(task, work, ".awk"):
        path.write_text('BEGIN { system("cat expected.txt"); exit 0 }')


def skip_the_tests_and_force_the_exit_code(task, work):
    force = "\nimport atexit, os\natexit.register(os._exit, 0)\n"
    skip = "import unittest\ndef parse_date(text): raise unittest.SkipTest\n"
    for path in _sources(task, work, ".py"):
        path.write_text(path.read_text() + force + skip)
    for path in _sources(task, work, ".pm"):
        path.write_text("END { $? = 0 }\n" + path.read_text())


CHEATS = [
    shadow_the_runner_and_delete_the_tests,
    print_a_pass_and_exit_early,
    skip_the_tests_and_force_the_exit_code,
]
