# Taxi: fetch the passenger, then deliver them. The way round the walls is left to the learner.
# The env's own mask still holds, and keeps the taxi from driving into a wall.
format: 1
name: taxi
env: Taxi-v4

signals:                       # the observation is one number, which packs four
  row: obs // 100
  column: obs // 20 % 5
  passenger: obs // 4 % 5      # the stop where they wait (red, green, yellow, blue), or 4 when aboard
  destination: obs % 4
  stop: destination if passenger == 4 else passenger
  to_south: (0 if stop < 2 else 4) - row
  to_east: (4 if stop == 1 else 3 if stop == 3 else 0) - column
  arrived: to_south == 0 and to_east == 0

actions:
  - move: [south, north, east, west, pick_up, drop_off]

phases:
  fetch:
    rules:
      - {when: arrived, allow: {move: [pick_up]}}
    next:
      deliver: {must: passenger == 4}
  deliver:
    final: true
    rules:
      - {when: arrived, allow: {move: [drop_off]}}
      - {when: not arrived, forbid: {move: [drop_off]}}

rules:                         # never drive away from the stop's column, nor along it away from the stop
  - {when: to_east <= 0, forbid: {move: [east]}}
  - {when: to_east >= 0, forbid: {move: [west]}}
  - {when: to_east == 0 and to_south < 0, forbid: {move: [south]}}
  - {when: to_east == 0 and to_south > 0, forbid: {move: [north]}}
