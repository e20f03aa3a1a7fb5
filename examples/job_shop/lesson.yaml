# Start whichever job can start now and has the most work left; and what else matters about each job.
format: 2
name: job_shop
config: config.yaml
signals:
  start: max(obs["ready"], obs["free"][obs["machine"]])       # an array: when each job could start
  now: min(start if obs["left"] else 1e9)
  span: max(max(obs["ready"] + obs["work"]), max(obs["free"] + obs["load"])) - now + 50
actions: [job]
rules:
  - only: {job: start <= now}
prefer:
  job: obs["work"] / span
features:
  job:
    takes: obs["takes"]
    then_takes: obs["then_takes"]
    left: obs["left"] / max(max(obs["left"]), 1)
    waited: min(now - obs["ready"], 300)
    load: obs["load"][obs["machine"]] / span
    queue: obs["queue"][obs["machine"]]
    then_load: obs["load"][obs["then_machine"]] / span
    then_queue: obs["queue"][obs["then_machine"]]
    then_busy: max(obs["free"][obs["then_machine"]] - now, 0)
