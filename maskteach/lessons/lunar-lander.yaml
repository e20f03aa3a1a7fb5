# LunarLander: stay upright, do not climb, and switch off on the ground.
# When to brake, and how to reach the pad, is left to the learner.
format: 1
name: lunar-lander
env: LunarLander-v3

signals:
  x: obs[0]
  x_speed: obs[2]
  climb: obs[3]
  tilt: obs[4]                 # radians, positive to the left
  spin: obs[5]
  on_ground: obs[6] and obs[7]
  lean: clip(0.5 * x + x_speed, -0.4, 0.4)    # the tilt at which the main engine pushes to the pad
  turn: lean - tilt - 2 * spin                # positive when the lander should turn left

actions:
  - engine: ["off", turn_left, main, turn_right]

phases:
  fly:
    rules:
      - {name: do not climb, when: climb > -0.05, forbid: {engine: [main]}}
      - {when: turn < 0.05, forbid: {engine: [turn_left]}}
      - {when: turn > -0.05, forbid: {engine: [turn_right]}}
    next:
      rest: {must: on_ground}
  rest:
    allow: {engine: ["off"]}
    next:
      fly: {must: not on_ground}
