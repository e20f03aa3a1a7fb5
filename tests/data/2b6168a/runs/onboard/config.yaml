format: 1
env: maskteach/Robot-v0
env_kwargs:
  robot: "<mujoco model=\"pup\">\n  <compiler angle=\"radian\" inertiafromgeom=\"false\" fusestatic=\"true\" />\n  <option timestep=\"0.005\" integrator=\"implicitfast\" iterations=\"4\" />\n  <default>\n    <geom contype=\"0\" conaffinity=\"0\" />\n  </default>\n  <asset />\n  <worldbody>\n    <body name=\"trunk\">\n      <freejoint />\n      <inertial pos=\"0.0103125 0 0.0021875\" quat=\"0 0.687438 0 0.726243\" mass=\"1.6\" diaginertia=\"0.0114681 0.0109859 0.00158376\" />\n      <geom name=\"geom_0\" type=\"box\" size=\"0.125 0.045 0.03\" />\n      <geom name=\"head\" type=\"ellipsoid\" size=\"0.045 0.032 0.028\" pos=\"0.165 0 0.035\" />\n      <body name=\"front_right_hip\" pos=\"0.115 -0.035 0\">\n        <inertial pos=\"0 -0.0125 0\" quat=\"0.707107 -0.707107 0 0\" mass=\"0.15\" diaginertia=\"6.44076e-05 6.44076e-05 3.83495e-05\" />\n        <joint name=\"front_right_hip\" axis=\"1 0 0\" range=\"-0.698132 0.698132\" armature=\"0.000761\" />\n        <geom name=\"geom_2\" type=\"capsule\" size=\"0.024 0.0125\" pos=\"0 -0.0125 0\" quat=\"0.707107 -0.707107 0 0\" />\n        <body name=\"front_right_thigh\" pos=\"0 -0.045 0\">\n          <inertial pos=\"0 0 -0.065\" mass=\"0.14\" diaginertia=\"0.000266053 0.000266053 1.33755e-05\" />\n          <joint name=\"front_right_thigh\" axis=\"0 1 0\" range=\"-0.523599 2.26893\" armature=\"0.000761\" />\n          <geom name=\"geom_3\" type=\"capsule\" size=\"0.014 0.065\" pos=\"0 0 -0.065\" />\n          <body name=\"front_right_calf\" pos=\"0 0 -0.13\">\n            <inertial pos=\"0 0 -0.0833333\" mass=\"0.06\" diaginertia=\"0.000124585 0.000124585 2.8271e-06\" />\n            <joint name=\"front_right_calf\" axis=\"0 1 0\" range=\"-2.70526 -0.349066\" armature=\"0.000761\" />\n            <geom name=\"geom_4\" type=\"capsule\" size=\"0.008 0.06\" pos=\"0 0 -0.06\" />\n            <geom name=\"geom_5\" type=\"sphere\" size=\"0.014\" pos=\"0 0 -0.13\" contype=\"1\" friction=\"0.8\" />\n          </body>\n        </body>\n      </body>\n      <body name=\"front_left_hip\" pos=\"0.115 0.035 0\">\n        <inertial pos=\"0 0.0125 0\" quat=\"0.707107 0.707107 0 0\" mass=\"0.15\" diaginertia=\"6.44076e-05 6.44076e-05 3.83495e-05\" />\n        <joint name=\"front_left_hip\" axis=\"1 0 0\" range=\"-0.698132 0.698132\" armature=\"0.000761\" />\n        <geom name=\"geom_6\" type=\"capsule\" size=\"0.024 0.0125\" pos=\"0 0.0125 0\" quat=\"0.707107 0.707107 0 0\" />\n        <body name=\"front_left_thigh\" pos=\"0 0.045 0\">\n          <inertial pos=\"0 0 -0.065\" mass=\"0.14\" diaginertia=\"0.000266053 0.000266053 1.33755e-05\" />\n          <joint name=\"front_left_thigh\" axis=\"0 1 0\" range=\"-0.523599 2.26893\" armature=\"0.000761\" />\n          <geom name=\"geom_7\" type=\"capsule\" size=\"0.014 0.065\" pos=\"0 0 -0.065\" />\n          <body name=\"front_left_calf\" pos=\"0 0 -0.13\">\n            <inertial pos=\"0 0 -0.0833333\" mass=\"0.06\" diaginertia=\"0.000124585 0.000124585 2.8271e-06\" />\n            <joint name=\"front_left_calf\" axis=\"0 1 0\" range=\"-2.70526 -0.349066\" armature=\"0.000761\" />\n            <geom name=\"geom_8\" type=\"capsule\" size=\"0.008 0.06\" pos=\"0 0 -0.06\" />\n            <geom name=\"geom_9\" type=\"sphere\" size=\"0.014\" pos=\"0 0 -0.13\" contype=\"1\" friction=\"0.8\" />\n          </body>\n        </body>\n      </body>\n      <body name=\"back_right_hip\" pos=\"-0.115 -0.035 0\">\n        <inertial pos=\"0 -0.0125 0\" quat=\"0.707107 -0.707107 0 0\" mass=\"0.15\" diaginertia=\"6.44076e-05 6.44076e-05 3.83495e-05\" />\n        <joint name=\"back_right_hip\" axis=\"1 0 0\" range=\"-0.698132 0.698132\" armature=\"0.000761\" />\n        <geom name=\"geom_10\" type=\"capsule\" size=\"0.024 0.0125\" pos=\"0 -0.0125 0\" quat=\"0.707107 -0.707107 0 0\" />\n        <body name=\"back_right_thigh\" pos=\"0 -0.045 0\">\n          <inertial pos=\"0 0 -0.065\" mass=\"0.14\" diaginertia=\"0.000266053 0.000266053 1.33755e-05\" />\n          <joint name=\"back_right_thigh\" axis=\"0 1 0\" range=\"-0.523599 2.26893\" armature=\"0.000761\" />\n          <geom name=\"geom_11\" type=\"capsule\" size=\"0.014 0.065\" pos=\"0 0 -0.065\" />\n          <body name=\"back_right_calf\" pos=\"0 0 -0.13\">\n            <inertial pos=\"0 0 -0.0833333\" mass=\"0.06\" diaginertia=\"0.000124585 0.000124585 2.8271e-06\" />\n            <joint name=\"back_right_calf\" axis=\"0 1 0\" range=\"-2.70526 -0.349066\" armature=\"0.000761\" />\n            <geom name=\"geom_12\" type=\"capsule\" size=\"0.008 0.06\" pos=\"0 0 -0.06\" />\n            <geom name=\"geom_13\" type=\"sphere\" size=\"0.014\" pos=\"0 0 -0.13\" contype=\"1\" friction=\"0.8\" />\n          </body>\n        </body>\n      </body>\n      <body name=\"back_left_hip\" pos=\"-0.115 0.035 0\">\n        <inertial pos=\"0 0.0125 0\" quat=\"0.707107 0.707107 0 0\" mass=\"0.15\" diaginertia=\"6.44076e-05 6.44076e-05 3.83495e-05\" />\n        <joint name=\"back_left_hip\" axis=\"1 0 0\" range=\"-0.698132 0.698132\" armature=\"0.000761\" />\n        <geom name=\"geom_14\" type=\"capsule\" size=\"0.024 0.0125\" pos=\"0 0.0125 0\" quat=\"0.707107 0.707107 0 0\" />\n        <body name=\"back_left_thigh\" pos=\"0 0.045 0\">\n          <inertial pos=\"0 0 -0.065\" mass=\"0.14\" diaginertia=\"0.000266053 0.000266053 1.33755e-05\" />\n          <joint name=\"back_left_thigh\" axis=\"0 1 0\" range=\"-0.523599 2.26893\" armature=\"0.000761\" />\n          <geom name=\"geom_15\" type=\"capsule\" size=\"0.014 0.065\" pos=\"0 0 -0.065\" />\n          <body name=\"back_left_calf\" pos=\"0 0 -0.13\">\n            <inertial pos=\"0 0 -0.0833333\" mass=\"0.06\" diaginertia=\"0.000124585 0.000124585 2.8271e-06\" />\n            <joint name=\"back_left_calf\" axis=\"0 1 0\" range=\"-2.70526 -0.349066\" armature=\"0.000761\" />\n            <geom name=\"geom_16\" type=\"capsule\" size=\"0.008 0.06\" pos=\"0 0 -0.06\" />\n            <geom name=\"geom_17\" type=\"sphere\" size=\"0.014\" pos=\"0 0 -0.13\" contype=\"1\" friction=\"0.8\" />\n          </body>\n        </body>\n      </body>\n    </body>\n    <geom name=\"ground\" type=\"plane\" size=\"0 0 1\" conaffinity=\"1\" friction=\"0\" />\n  </worldbody>\n  <custom>\n    <text name=\"maskteach_prepared\" data=\"1\" />\n  </custom>\n  <actuator>\n    <position name=\"front_right_hip\" joint=\"front_right_hip\" ctrlrange=\"-0.436332 0.436332\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"front_right_thigh\" joint=\"front_right_thigh\" ctrlrange=\"0 1.5708\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"front_right_calf\" joint=\"front_right_calf\" ctrlrange=\"-2.37365 -0.802851\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-6 6\" />\n    <position name=\"front_left_hip\" joint=\"front_left_hip\" ctrlrange=\"-0.436332 0.436332\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"front_left_thigh\" joint=\"front_left_thigh\" ctrlrange=\"0 1.5708\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"front_left_calf\" joint=\"front_left_calf\" ctrlrange=\"-2.37365 -0.802851\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-6 6\" />\n    <position name=\"back_right_hip\" joint=\"back_right_hip\" ctrlrange=\"-0.436332 0.436332\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"back_right_thigh\" joint=\"back_right_thigh\" ctrlrange=\"0 1.5708\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"back_right_calf\" joint=\"back_right_calf\" ctrlrange=\"-2.37365 -0.802851\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-6 6\" />\n    <position name=\"back_left_hip\" joint=\"back_left_hip\" ctrlrange=\"-0.436332 0.436332\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"back_left_thigh\" joint=\"back_left_thigh\" ctrlrange=\"0 1.5708\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-5 5\" />\n    <position name=\"back_left_calf\" joint=\"back_left_calf\" ctrlrange=\"-2.37365 -0.802851\" kp=\"4.97\" kv=\"0.11\" forcerange=\"-6 6\" />\n  </actuator>\n  <sensor>\n    <contact subtree1=\"front_right_calf\" data=\"found\" />\n    <contact subtree1=\"front_left_calf\" data=\"found\" />\n    <contact subtree1=\"back_right_calf\" data=\"found\" />\n    <contact subtree1=\"back_left_calf\" data=\"found\" />\n  </sensor>\n  <keyframe>\n    <key name=\"stance\" qpos=\"0 0 0.196229 1 0 0 0 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825\" ctrl=\"0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825\" />\n  </keyframe>\n</mujoco>"
  seconds: 1
wrappers: []
bins: 21
lesson: lessons/000.yaml
task_only: false
teachers: []
mirror: true
show: [phase]
history: [2]
onboard: true
tasks: []
sample_tasks: false
stages: []
retry: 0.0
steps: 128
seed: 0
envs: 2
actors: 0
num_workers: 0
timeout:
threads: 1
normalize: true
learner: ppo
policy:
  kind: taught
  layers: [4]
  critic_layers:
  layer_norm: false
  board: false
  spread: 0.3
  min_spread:
  memory: 64
  ordered: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
ppo:
  batch_size: 32
  learning_rate: 0.02
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.99
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  n_steps: 16
  n_epochs: 2
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.0
  final_ent_coef:
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
sac:
  batch_size: 128
  learning_rate: 0.001
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.98
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  buffer_size: 1000000
  learning_starts: 1000
  updates: 0.5
  n_steps: 3
  tau: 0.02
  actor_every: 2
  temperature: 0.05
  entropy: -1.0
  final_entropy:
  pessimism: 1.0
dqn:
  batch_size: 128
  learning_rate: 0.001
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.99
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  buffer_size: 1000000
  learning_starts: 1000
  updates: 0.25
  n_steps: 3
  tau: 0.02
  exploration_fraction: 0.3
  exploration_final_eps: 0.05
reward:
  scale: 1.0
  fall_cost:
  final_fall_cost:
  effort_cost: 0.0
  final_effort_cost:
validation:
  every: 20000
  episodes: 1
  seed: 1000000
  stop_at:
  tolerance: 10000.0
  playoff: 0
  sample: false
checkpoint_seconds: 5.0
tensorboard: false
