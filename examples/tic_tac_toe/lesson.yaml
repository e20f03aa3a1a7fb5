# Tic-tac-toe: win if you can, else block. The env's own mask keeps taken cells out.
format: 2
name: tic_tac_toe
signals:                                      # obs["observation"][row, column] holds my mark, then theirs
  my_diagonal: obs["observation"][0, 0, 0] + obs["observation"][1, 1, 0] + obs["observation"][2, 2, 0]
  my_other_diagonal: obs["observation"][0, 2, 0] + obs["observation"][1, 1, 0] + obs["observation"][2, 0, 0]
  their_diagonal: obs["observation"][0, 0, 1] + obs["observation"][1, 1, 1] + obs["observation"][2, 2, 1]
  their_other_diagonal: obs["observation"][0, 2, 1] + obs["observation"][1, 1, 1] + obs["observation"][2, 0, 1]
actions: [cell]
on_empty: skip                                # a rule that no free cell meets is left out
rules:
  - name: win
    only:
      cell: >
        sum(obs["observation"][choice // 3, :, 0]) == 2 or sum(obs["observation"][:, choice % 3, 0]) == 2
        or choice % 4 == 0 and my_diagonal == 2
        or choice // 3 + choice % 3 == 2 and my_other_diagonal == 2
  - name: block
    only:
      cell: >
        sum(obs["observation"][choice // 3, :, 1]) == 2 or sum(obs["observation"][:, choice % 3, 1]) == 2
        or choice % 4 == 0 and their_diagonal == 2
        or choice // 3 + choice % 3 == 2 and their_other_diagonal == 2
