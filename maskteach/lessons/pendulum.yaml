# Pendulum: swing hard until the top is within reach, then push against the fall.
# Near the top the lesson says only which way to push. Balancing is left to the learner.
format: 1
name: pendulum
env: Pendulum-v1

signals:
  angle: degrees(atan2(obs[1], obs[0]))       # 0 is upright
  speed: obs[2]
  energy: speed * speed / 30 + obs[0]         # 1 is just enough to reach the top
  fall: angle + 12 * speed                    # the angle a fifth of a second ahead

actions: [torque]              # commands run from -1 to 1, which is the env's full torque

phases:
  swing:
    rules:
      - {when: speed * (1 - energy) >= 0, commands: {torque: [0.7, 1]}}
      - {when: speed * (1 - energy) < 0, commands: {torque: [-1, -0.7]}}
    next:
      balance: {must: abs(angle) < 30}
  balance:
    rules:
      - {when: fall > 10, commands: {torque: [-1, 0]}}
      - {when: fall < -10, commands: {torque: [0, 1]}}
    next:
      swing: {must: abs(angle) > 40}
