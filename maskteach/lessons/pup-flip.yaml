# A backflip, for the shipped quadruped. All above `phases` is what `maskteach init pup --move` writes.
format: 2
name: pup_flip
env: "maskteach/Robot-v0"
config: pup-flip
signals:                       # obs[0:3] is gravity's direction, and obs[3:6] the gyroscope
  front_right_hip: degrees(obs[6])
  front_right_thigh: degrees(obs[7])
  front_right_calf: degrees(obs[8])
  front_left_hip: degrees(obs[9])
  front_left_thigh: degrees(obs[10])
  front_left_calf: degrees(obs[11])
  back_right_hip: degrees(obs[12])
  back_right_thigh: degrees(obs[13])
  back_right_calf: degrees(obs[14])
  back_left_hip: degrees(obs[15])
  back_left_thigh: degrees(obs[16])
  back_left_calf: degrees(obs[17])
  front_right_down: info["front_right_down"]
  front_left_down: info["front_left_down"]
  back_right_down: info["back_right_down"]
  back_left_down: info["back_left_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
  sideways_speed: info["sideways_speed"] # to its left
  turn_speed: info["turn_speed"] # to its left, in radians a second
  wear: info["wear"]           # of joints at their stops and limits, slips, impacts and touches
  pitched: info["pitched"]     # degrees about its own y since the start; a backflip is -360
  rolled: info["rolled"]       # the same about x
  turned: info["turned"]       # and about z
  off_stance: info["off_stance"] # degrees, of the legs' joints on average
actions: [front_right_hip, front_right_thigh, front_right_calf, front_left_hip, front_left_thigh,
          front_left_calf, back_right_hip, back_right_thigh, back_right_calf, back_left_hip, back_left_thigh,
          back_left_calf]
roles: {swinging: [front_right, back_left], planted: [front_left, back_right]}
mirror:                        # both sides learn the same step
  swap: ["6:9", "9:12", "12:15", "15:18", "18:21", "21:24", "24:27", "27:30", "30:33", "33:36", "36:39",
         "39:42", "46:47", "47:48", "48:49", "49:50"]
  flip: [1, 3, 5, 6, 9, 12, 15, 18, 21, 24, 27, 30, 33, 36, 39, 43, front_right_hip, front_left_hip,
         back_right_hip, back_left_hip]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  front_right_hip: {limits: [-40, 40], targets: [-40, -24, 0, 24, 40]}
  thigh: {limits: [-30, 130], targets: [-30, 0, 45, 90, 130]}
  calf: {limits: [-155, -20], targets: [-155, -129.4, -91, -48.4, -20]}
  front_left_hip: {limits: [-40, 40], targets: [-40, -24, 0, 24, 40], opposite: true}
  back_right_hip: {limits: [-40, 40], targets: [-40, -24, 0, 24, 40]}
  back_left_hip: {limits: [-40, 40], targets: [-40, -24, 0, 24, 40], opposite: true}
reward: on_path * (0.7 + 0.3 * (seconds > 0.3) * near(off_stance, 0, 20) * near(tilt, 0, 30)
  - min(0.1 * command_change + 0.1 * wear, 0.4))
phases:
  crouch: {lasts: 0.2, toward: {pitched: 0, height: 0.11}}
  rear:   {lasts: 0.16, toward: {pitched: -50, height: 0.21}}
  leap:   {lasts: 0.1, toward: {pitched: -110, height: 0.35}}
  tuck:   {lasts: 0.24, toward: {pitched: -290, height: 0.35}}
  land:   {lasts: 0.12, toward: {pitched: -360, height: 0.2}}
  stand:  {lasts: 0.2, toward: {pitched: -360, height: 0.19}, final: true}
