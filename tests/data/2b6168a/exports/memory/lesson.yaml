format: 2
actions: [{move: [south, north, east, west, pickup, dropoff]}]
memory:
  turns: {start: 0, next: turns + (last(move) == east)}
rules:
  - {when: "since(move, north) <= 2", forbid: {move: [north]}}
  - only: {move: not (choice == west and last(move) == east)}
  - {when: turns > 3, forbid: {move: [east]}}
on_empty: skip
