<!-- Prepared by `maskteach init`. The keyframe is the stance, and only the feet collide. -->
<mujoco model="pup">
  <compiler angle="radian" inertiafromgeom="false" fusestatic="true" />
  <option timestep="0.005" integrator="implicitfast" iterations="4" />
  <default>
    <geom contype="0" conaffinity="0" />
  </default>
  <asset />
  <worldbody>
    <body name="trunk">
      <freejoint />
      <inertial pos="0.0103125 0 0.0021875" quat="0 0.687438 0 0.726243" mass="1.6" diaginertia="0.0114681 0.0109859 0.00158376" />
      <geom name="geom_0" type="box" size="0.125 0.045 0.03" />
      <geom name="head" type="ellipsoid" size="0.045 0.032 0.028" pos="0.165 0 0.035" />
      <body name="front_right_hip" pos="0.115 -0.035 0">
        <inertial pos="0 -0.0125 0" quat="0.707107 -0.707107 0 0" mass="0.15" diaginertia="6.44076e-05 6.44076e-05 3.83495e-05" />
        <joint name="front_right_hip" axis="1 0 0" range="-0.698132 0.698132" armature="0.000761" />
        <geom name="geom_2" type="capsule" size="0.024 0.0125" pos="0 -0.0125 0" quat="0.707107 -0.707107 0 0" />
        <body name="front_right_thigh" pos="0 -0.045 0">
          <inertial pos="0 0 -0.065" mass="0.14" diaginertia="0.000266053 0.000266053 1.33755e-05" />
          <joint name="front_right_thigh" axis="0 1 0" range="-0.523599 2.26893" armature="0.000761" />
          <geom name="geom_3" type="capsule" size="0.014 0.065" pos="0 0 -0.065" />
          <body name="front_right_calf" pos="0 0 -0.13">
            <inertial pos="0 0 -0.0833333" mass="0.06" diaginertia="0.000124585 0.000124585 2.8271e-06" />
            <joint name="front_right_calf" axis="0 1 0" range="-2.70526 -0.349066" armature="0.000761" />
            <geom name="geom_4" type="capsule" size="0.008 0.06" pos="0 0 -0.06" />
            <geom name="geom_5" type="sphere" size="0.014" pos="0 0 -0.13" contype="1" friction="0.8" />
          </body>
        </body>
      </body>
      <body name="front_left_hip" pos="0.115 0.035 0">
        <inertial pos="0 0.0125 0" quat="0.707107 0.707107 0 0" mass="0.15" diaginertia="6.44076e-05 6.44076e-05 3.83495e-05" />
        <joint name="front_left_hip" axis="1 0 0" range="-0.698132 0.698132" armature="0.000761" />
        <geom name="geom_6" type="capsule" size="0.024 0.0125" pos="0 0.0125 0" quat="0.707107 0.707107 0 0" />
        <body name="front_left_thigh" pos="0 0.045 0">
          <inertial pos="0 0 -0.065" mass="0.14" diaginertia="0.000266053 0.000266053 1.33755e-05" />
          <joint name="front_left_thigh" axis="0 1 0" range="-0.523599 2.26893" armature="0.000761" />
          <geom name="geom_7" type="capsule" size="0.014 0.065" pos="0 0 -0.065" />
          <body name="front_left_calf" pos="0 0 -0.13">
            <inertial pos="0 0 -0.0833333" mass="0.06" diaginertia="0.000124585 0.000124585 2.8271e-06" />
            <joint name="front_left_calf" axis="0 1 0" range="-2.70526 -0.349066" armature="0.000761" />
            <geom name="geom_8" type="capsule" size="0.008 0.06" pos="0 0 -0.06" />
            <geom name="geom_9" type="sphere" size="0.014" pos="0 0 -0.13" contype="1" friction="0.8" />
          </body>
        </body>
      </body>
      <body name="back_right_hip" pos="-0.115 -0.035 0">
        <inertial pos="0 -0.0125 0" quat="0.707107 -0.707107 0 0" mass="0.15" diaginertia="6.44076e-05 6.44076e-05 3.83495e-05" />
        <joint name="back_right_hip" axis="1 0 0" range="-0.698132 0.698132" armature="0.000761" />
        <geom name="geom_10" type="capsule" size="0.024 0.0125" pos="0 -0.0125 0" quat="0.707107 -0.707107 0 0" />
        <body name="back_right_thigh" pos="0 -0.045 0">
          <inertial pos="0 0 -0.065" mass="0.14" diaginertia="0.000266053 0.000266053 1.33755e-05" />
          <joint name="back_right_thigh" axis="0 1 0" range="-0.523599 2.26893" armature="0.000761" />
          <geom name="geom_11" type="capsule" size="0.014 0.065" pos="0 0 -0.065" />
          <body name="back_right_calf" pos="0 0 -0.13">
            <inertial pos="0 0 -0.0833333" mass="0.06" diaginertia="0.000124585 0.000124585 2.8271e-06" />
            <joint name="back_right_calf" axis="0 1 0" range="-2.70526 -0.349066" armature="0.000761" />
            <geom name="geom_12" type="capsule" size="0.008 0.06" pos="0 0 -0.06" />
            <geom name="geom_13" type="sphere" size="0.014" pos="0 0 -0.13" contype="1" friction="0.8" />
          </body>
        </body>
      </body>
      <body name="back_left_hip" pos="-0.115 0.035 0">
        <inertial pos="0 0.0125 0" quat="0.707107 0.707107 0 0" mass="0.15" diaginertia="6.44076e-05 6.44076e-05 3.83495e-05" />
        <joint name="back_left_hip" axis="1 0 0" range="-0.698132 0.698132" armature="0.000761" />
        <geom name="geom_14" type="capsule" size="0.024 0.0125" pos="0 0.0125 0" quat="0.707107 0.707107 0 0" />
        <body name="back_left_thigh" pos="0 0.045 0">
          <inertial pos="0 0 -0.065" mass="0.14" diaginertia="0.000266053 0.000266053 1.33755e-05" />
          <joint name="back_left_thigh" axis="0 1 0" range="-0.523599 2.26893" armature="0.000761" />
          <geom name="geom_15" type="capsule" size="0.014 0.065" pos="0 0 -0.065" />
          <body name="back_left_calf" pos="0 0 -0.13">
            <inertial pos="0 0 -0.0833333" mass="0.06" diaginertia="0.000124585 0.000124585 2.8271e-06" />
            <joint name="back_left_calf" axis="0 1 0" range="-2.70526 -0.349066" armature="0.000761" />
            <geom name="geom_16" type="capsule" size="0.008 0.06" pos="0 0 -0.06" />
            <geom name="geom_17" type="sphere" size="0.014" pos="0 0 -0.13" contype="1" friction="0.8" />
          </body>
        </body>
      </body>
    </body>
    <geom name="ground" type="plane" size="0 0 1" conaffinity="1" friction="0" />
  </worldbody>
  <custom>
    <text name="maskteach_prepared" data="1" />
  </custom>
  <actuator>
    <position name="front_right_hip" joint="front_right_hip" ctrlrange="-0.436332 0.436332" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="front_right_thigh" joint="front_right_thigh" ctrlrange="0 1.5708" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="front_right_calf" joint="front_right_calf" ctrlrange="-2.37365 -0.802851" kp="4.97" kv="0.11" forcerange="-6 6" />
    <position name="front_left_hip" joint="front_left_hip" ctrlrange="-0.436332 0.436332" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="front_left_thigh" joint="front_left_thigh" ctrlrange="0 1.5708" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="front_left_calf" joint="front_left_calf" ctrlrange="-2.37365 -0.802851" kp="4.97" kv="0.11" forcerange="-6 6" />
    <position name="back_right_hip" joint="back_right_hip" ctrlrange="-0.436332 0.436332" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="back_right_thigh" joint="back_right_thigh" ctrlrange="0 1.5708" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="back_right_calf" joint="back_right_calf" ctrlrange="-2.37365 -0.802851" kp="4.97" kv="0.11" forcerange="-6 6" />
    <position name="back_left_hip" joint="back_left_hip" ctrlrange="-0.436332 0.436332" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="back_left_thigh" joint="back_left_thigh" ctrlrange="0 1.5708" kp="4.97" kv="0.11" forcerange="-5 5" />
    <position name="back_left_calf" joint="back_left_calf" ctrlrange="-2.37365 -0.802851" kp="4.97" kv="0.11" forcerange="-6 6" />
  </actuator>
  <sensor>
    <contact subtree1="front_right_calf" data="found" />
    <contact subtree1="front_left_calf" data="found" />
    <contact subtree1="back_right_calf" data="found" />
    <contact subtree1="back_left_calf" data="found" />
  </sensor>
  <keyframe>
    <key name="stance" qpos="0 0 0.196229 1 0 0 0 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825" ctrl="0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825 0 0.785398 -1.58825" />
  </keyframe>
</mujoco>
