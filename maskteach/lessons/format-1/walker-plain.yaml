# A short lesson for maskteach/Walker-v0, with which the untrained walker falls: it leaves much to learn.
# Ranges, in degrees, are targets, not walls: a joint is pulled towards its range, and is often outside it.
format: 1
name: walker-plain
env: maskteach/Walker-v0
params:
  level: {value: 1.3, range: [0, 4]}          # how hard the planted hip levels the hull
  steady: {value: 8, range: [0, 20]}          # how hard it resists pitching
  damping: {value: 0.2, range: [0, 1]}        # brakes the swinging hip
signals:
  pitch: obs[0]
  pitch_rate: obs[1]
  left_hip: degrees(obs[4])
  left_hip_speed: obs[5]
  left_knee: degrees(obs[6] - 1)              # the observation is the knee's angle plus 1 rad
  left_down: info["left_contact"]             # obs[8] misses some contacts
  right_hip: degrees(obs[9])
  right_hip_speed: obs[10]
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait                                # with this action the policy asks for a phase
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.8, cap: 0.5}
  knee: {limits: [-92, -6], gain: 2.0, cap: 0.5}
start: lift_leg
phases:
  lift_leg:                                   # bring the swinging leg forward, knee bent
    angles:
      swinging_hip: [35, 63]
      swinging_knee: [-92, -75]
      planted_hip: [-46, 25]
      planted_knee: [-70, -40]
    next:
      plant_leg:
        may: swinging_hip > planted_hip + 17 and planted_hip < 9
        must: (planted_hip < -6 and swinging_hip > planted_hip) or steps >= 30
  plant_leg:                                  # reach for the ground
    angles:
      swinging_hip: [-15, 40]
      swinging_knee: [-70, -40]
      planted_hip: [-46, 25]
      planted_knee: [-45, -10]
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:                                 # the leg that has just landed takes the weight
    angles:
      swinging_hip: [-30, 35]
      swinging_knee: [-80, -50]
      planted_hip: [-15, 55]
      planted_knee: [-85, -50]
    next:
      lift_leg: {may: true, must: steps >= 2}
reflexes:                                     # added to both ends of a joint's allowed commands
  planted_hip: level * pitch + steady * pitch_rate
  swinging_hip: -damping * swinging_hip_speed
