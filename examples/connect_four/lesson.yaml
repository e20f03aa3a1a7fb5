# Open in the middle, and then keep off the edges for a while.
format: 2
name: connect_four
actions: [column]
rules:
  - {when: episode_steps == 1, allow: {column: 3}}
  - {when: episode_steps <= 3, forbid: {column: [0, 6]}}
