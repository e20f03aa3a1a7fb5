# The walker goes forwards, stands and goes backwards, as it is told.
format: 2
name: walk_to_order
env: maskteach/Walker-v0
config: walk-to-order
signals:
  speed: obs[2] / 0.12                        # metres a second
  pitch: degrees(obs[0])
  left_hip: degrees(obs[4])                   # forward is positive
  left_knee: degrees(obs[6] - 1)              # 0 would be straight
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}               # both legs learn the same step
joints:
  hip: {limits: [-46, 63], gain: 0.8}
  knee: {limits: [-92, -6], gain: 2}
orders: {forward: {range: [-1.5, 2.5]}}
reward: near(speed, forward, 1) + 0.3 * near(pitch, 0, 20)
phases:
  lift:
    angles: {swinging_hip: [20, 60], swinging_knee: [-90, -70], planted_knee: [-60, -30]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.3}}
  plant:
    angles: {swinging_hip: [5 + 10 * forward, 35 + 10 * forward], swinging_knee: [-60, -30], planted_knee: [-60, -30]}
    next:
      stand: {must: swinging_down and forward == 0}
      lift: {must: swinging_down or seconds >= 0.4, swap_roles: true}
  stand:
    goals: {swinging_down: true, planted_down: true}
    next: {lift: {must: forward != 0, swap_roles: true}, stand: {must: seconds >= 0.3}}
