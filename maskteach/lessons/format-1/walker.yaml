# An alternating gait for maskteach/Walker-v0. Angles are in degrees.
# They are targets, not walls: a joint is pulled towards its range, and is often outside it.
# The numbers come from a search; walker-plain is a shorter lesson that leaves more to learn.
format: 1
name: walker
env: maskteach/Walker-v0
params:
  pace: {value: 0.4, range: [0.2, 0.7]}       # the speed that the reflexes hold, as observed
  level: {value: 2.8, range: [0, 5]}          # how hard the planted hip levels the hull
  steady: {value: 8, range: [0, 20]}          # how hard it resists pitching
  cushion: {value: 4.5, range: [0, 8]}        # how hard the planted knee resists a bounce
signals:
  pitch: obs[0]
  pitch_rate: obs[1]
  haste: obs[2] - pace                        # above 0 when it goes too fast
  climb: obs[3]
  rise: 11 * (obs[14] - 0.825 * obs[18])      # of the ground ahead, by lidar
  sag: 2.05 - info["hip_height"]
  left_hip: degrees(obs[4])
  left_hip_speed: obs[5]
  left_knee: degrees(obs[6] - 1)              # the observation is the knee's angle plus 1 rad
  left_knee_speed: obs[7]
  left_down: info["left_contact"]             # obs[8] misses some contacts
  right_hip: degrees(obs[9])
  right_hip_speed: obs[10]
  right_knee: degrees(obs[11] - 1)
  right_knee_speed: obs[12]
  right_down: info["right_contact"]
  stride: swinging_hip - planted_hip
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait                                # with this action the policy asks for a phase
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.6, cap: 0.5}
  knee: {limits: [-92, -6], gain: 1.2, cap: 0.5}
start: lift_leg
phases:
  lift_leg:                                   # bring the swinging leg forward, knee bent
    angles:
      swinging_hip: [31, 63]
      swinging_knee: [-92, -74]
      planted_hip: [-46, -18]
      planted_knee: [-53, -25]
    reflexes:                                 # swing sooner and stand taller in haste, or if the foot drags
      swinging_hip: 0.73 * haste + 0.23 * swinging_down
      swinging_knee: 0.71 * haste + 0.11 * swinging_down
      planted_hip: 0.83 * haste
      planted_knee: 1.67 * haste + 0.28 * swinging_down + 0.47 * sag
    next:
      plant_leg:
        may: stride > 12 and planted_hip < 47 * haste - 14
        must: (stride > 0 and planted_hip < 47 * haste - 15) or (swinging_down and stride > 46) or steps >= 30
  plant_leg:                                  # reach for the ground
    angles:
      swinging_hip: [-11, 39]
      swinging_knee: [-56, -28]
      planted_hip: [-32, 18]
      planted_knee: [-63, -35]
    reflexes:                                 # in haste, land further ahead and push off less
      swinging_hip: 0.52 * haste
      swinging_knee: 1.7 * haste - 0.15 * radians(planted_hip)
      planted_hip: 0.66 * haste
      planted_knee: -2 * haste
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:                                 # the leg that has just landed takes the weight
    angles:
      swinging_hip: [-2, 48]
      swinging_knee: [-89, -61]
      planted_hip: [-26, 24]
      planted_knee: [-51, -23]
    next:
      lift_leg: {may: true, must: steps >= 2}
widen: {by: 0.6, steps: [110_000, 200_000]}   # in a longer run, room for a thriftier gait
reflexes:                                     # added to both ends of a joint's commands, in every phase
  swinging_hip: 0.14 * pitch - 0.24 * swinging_hip_speed
  swinging_knee: -0.15 * swinging_knee_speed - 0.35 * radians(swinging_hip) - 0.22 * rise
  planted_hip: level * pitch + steady * pitch_rate - 0.05 * planted_hip_speed
  planted_knee: 0.67 * pitch - cushion * climb + 0.09 * planted_knee_speed - 0.43 * radians(planted_hip) + 0.2 * rise
