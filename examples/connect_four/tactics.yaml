# Win if you can; else block; and do not give the other a win. The policy learns the rest from the board.
format: 2
name: tactics
signals:
  mine: obs["observation"][:, :, 0]
  theirs: obs["observation"][:, :, 1]
  row: 5 - sum(obs["observation"][:, choice])      # where a piece in this column comes to rest
  wins: in_a_row(mine, row, choice) >= 4
  blocks: in_a_row(theirs, row, choice) >= 4
  gives_away: in_a_row(theirs, row - 1, choice) >= 4
actions: [column]
prefer:
  column: 4 * wins + 2 * blocks - gives_away
