format: 2
signals: {speed: "obs[2]"}
actions: [torque]
rules:
  - {commands: {torque: [-0.75, 1]}, goals: {speed: [-1, 1]}}
