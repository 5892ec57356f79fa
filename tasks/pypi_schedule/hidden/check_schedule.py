import functools

import schedule

seen = []
job = schedule.every().day.do(functools.partial(seen.append, "ran"))
job.run()
assert seen == ["ran"]
assert "partial" in str(job) and "partial" in repr(job)
assert "2" in str(schedule.every(2)) and "2" in repr(schedule.every(2))
assert "do=print" in str(schedule.every().day.do(print))
print("no check failed")
