# Pack what is worth most for its weight. That wastes room at the end, where it matters what else would still fit.
format: 2
name: knapsack
config: config.yaml
signals:
  room: obs["room"][0]
  worth: obs["value"] / obs["weight"]                         # an array, with an entry for each item
  fits: not obs["packed"] and obs["weight"] <= room - obs["weight"][choice]
actions: [item]
prefer:
  item: worth
features:
  item:
    weight: obs["weight"]
    value: obs["value"]
    room_after: min(room - obs["weight"], 150)
    best_after: max(obs["value"] if fits else 0)
