# MiniGrid's DoorKey: fetch the key, open the door, reach the goal. Finding the way is left to the learner.
format: 2
name: doorkey
signals:                                      # the agent stands at [3][6] of its own view, and looks at [3][5]
  ahead: obs["image"][3][5][0]                # 2 is a wall, 4 a door, 5 a key, 8 the goal
  faces_key: ahead == 5
  faces_shut_door: ahead == 4 and obs["image"][3][5][2] != 0
memory:
  has_key: {start: false, next: has_key or last(move) == pickup}
  has_opened: {start: false, next: has_opened or last(move) == toggle}
actions:
  - move: [left, right, forward, pickup, drop, toggle, done]
rules:
  - {name: take the key, when: faces_key, allow: {move: [pickup]}}
  - {name: open the door, when: faces_shut_door and has_key, allow: {move: [toggle]}}
  - {name: else walk, when: not (faces_key or faces_shut_door and has_key), allow: {move: [left, right, forward]}}
  - {name: not into walls, when: ahead == 2 or faces_shut_door, forbid: {move: [forward]}}
  - name: never undo a turn
    only:
      move: not (choice == left and last(move) == right or choice == right and last(move) == left)
