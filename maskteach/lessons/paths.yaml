# Many agents find their ways: never into a wall or each other, and by the shortest path where they can.
format: 2
name: paths
env: maskteach/Paths-v0
config: paths
signals: {got_closer: 'info["got_closer"]'}
actions: [{move: [stay, up, down, left, right]}]
rules:
  - {name: walls, only: {move: 'not info["wall"][choice]'}}
  - {name: no swaps, only: {move: 'not info["occupied"][choice]'}}
  - goals: {got_closer: true}
claims: {move: 'info["cells"][choice]'}       # no two agents step into one cell
