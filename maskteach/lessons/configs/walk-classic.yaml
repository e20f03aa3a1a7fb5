# Advice on commands does not say where the legs should be, so dear falls would make standing still pay.
format: 1
base: walk
lesson: walk-classic
steps: 400_000
policy: {spread: 0.7}
ppo: {gamma: 0.96, final_gamma: 0.985}
reward: {fall_cost: 3, final_fall_cost: 40, final_effort_cost: 0}
