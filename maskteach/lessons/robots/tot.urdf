<?xml version="1.0"?>
<!-- A small humanoid of 15 kg and 0.9 m. Each link is a solid box, ball or cylinder. -->
<robot name="tot">
  <link name="pelvis">
    <inertial><mass value="2"/><inertia ixx="0.0049" iyy="0.0026" izz="0.0063" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.11 0.16 0.06"/></geometry></collision>
  </link>
  <joint name="waist" type="revolute">
    <parent link="pelvis"/><child link="chest"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="25" velocity="20"/>
  </joint>
  <link name="chest">
    <inertial><origin xyz="0 0 0.11"/><mass value="4.5"/><inertia ixx="0.027" iyy="0.02" izz="0.018" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.11"/><geometry><box size="0.12 0.18 0.2"/></geometry></collision>
  </link>
  <joint name="neck" type="fixed"><parent link="chest"/><child link="head"/><origin xyz="0.01 0 0.28"/></joint>
  <link name="head">
    <inertial><mass value="0.8"/><inertia ixx="0.0014" iyy="0.0014" izz="0.0014" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.065"/></geometry></collision>
  </link>

  <joint name="left_hip_pitch" type="revolute">
    <parent link="pelvis"/><child link="left_hip"/><origin xyz="0 0.065 -0.07"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="1" effort="40" velocity="20"/>
  </joint>
  <link name="left_hip">
    <inertial><mass value="0.4"/><inertia ixx="0.0002" iyy="0.0002" izz="0.0002" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="left_hip_roll" type="revolute">
    <parent link="left_hip"/><child link="left_hip_fork"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.9" effort="40" velocity="20"/>
  </joint>
  <link name="left_hip_fork">
    <inertial><mass value="0.4"/><inertia ixx="0.0002" iyy="0.0002" izz="0.0002" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="left_hip_yaw" type="revolute">
    <parent link="left_hip_fork"/><child link="left_thigh"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="20"/>
  </joint>
  <link name="left_thigh">
    <inertial><origin xyz="0 0 -0.105"/><mass value="1"/><inertia ixx="0.0032" iyy="0.0032" izz="0.00045" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.105"/><geometry><cylinder radius="0.03" length="0.19"/></geometry></collision>
  </link>
  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/><child link="left_shin"/><origin xyz="0 0 -0.21"/><axis xyz="0 1 0"/>
    <limit lower="-0.05" upper="2.4" effort="50" velocity="20"/>
  </joint>
  <link name="left_shin">
    <inertial><origin xyz="0 0 -0.09"/><mass value="0.7"/><inertia ixx="0.002" iyy="0.002" izz="0.00017" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.09"/><geometry><cylinder radius="0.022" length="0.18"/></geometry></collision>
  </link>
  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shin"/><child link="left_ankle"/><origin xyz="0 0 -0.21"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.7" effort="20" velocity="20"/>
  </joint>
  <link name="left_ankle">
    <inertial><mass value="0.1"/><inertia ixx="1.6e-05" iyy="1.6e-05" izz="1.6e-05" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle"/><child link="left_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="12" velocity="20"/>
  </joint>
  <link name="left_foot">
    <inertial><origin xyz="0.02 0 -0.028"/><mass value="0.25"/><inertia ixx="8e-05" iyy="0.00047" izz="0.00054" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.02 0 -0.028"/><geometry><box size="0.15 0.06 0.016"/></geometry></collision>
  </link>
  <joint name="left_shoulder_pitch" type="revolute">
    <parent link="chest"/><child link="left_shoulder"/><origin xyz="0 0.135 0.18"/><axis xyz="0 1 0"/>
    <limit lower="-3" upper="1.2" effort="10" velocity="20"/>
  </joint>
  <link name="left_shoulder">
    <inertial><mass value="0.25"/><inertia ixx="9e-05" iyy="9e-05" izz="9e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <joint name="left_shoulder_roll" type="revolute">
    <parent link="left_shoulder"/><child link="left_upper_arm"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.3" upper="2" effort="10" velocity="20"/>
  </joint>
  <link name="left_upper_arm">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.35"/><inertia ixx="0.00052" iyy="0.00052" izz="5.7e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.075"/><geometry><cylinder radius="0.018" length="0.13"/></geometry></collision>
  </link>
  <joint name="left_elbow" type="revolute">
    <parent link="left_upper_arm"/><child link="left_forearm"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-1.2" upper="1.6" effort="6" velocity="20"/>
  </joint>
  <link name="left_forearm">
    <inertial><origin xyz="0.07 0 0"/><mass value="0.25"/><inertia ixx="3.3e-05" iyy="0.00042" izz="0.00042" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.07 0 0"/><geometry><box size="0.14 0.028 0.028"/></geometry></collision>
  </link>

  <joint name="right_hip_pitch" type="revolute">
    <parent link="pelvis"/><child link="right_hip"/><origin xyz="0 -0.065 -0.07"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="1" effort="40" velocity="20"/>
  </joint>
  <link name="right_hip">
    <inertial><mass value="0.4"/><inertia ixx="0.0002" iyy="0.0002" izz="0.0002" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="right_hip_roll" type="revolute">
    <parent link="right_hip"/><child link="right_hip_fork"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.9" upper="0.5" effort="40" velocity="20"/>
  </joint>
  <link name="right_hip_fork">
    <inertial><mass value="0.4"/><inertia ixx="0.0002" iyy="0.0002" izz="0.0002" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="right_hip_yaw" type="revolute">
    <parent link="right_hip_fork"/><child link="right_thigh"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="20"/>
  </joint>
  <link name="right_thigh">
    <inertial><origin xyz="0 0 -0.105"/><mass value="1"/><inertia ixx="0.0032" iyy="0.0032" izz="0.00045" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.105"/><geometry><cylinder radius="0.03" length="0.19"/></geometry></collision>
  </link>
  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/><child link="right_shin"/><origin xyz="0 0 -0.21"/><axis xyz="0 1 0"/>
    <limit lower="-0.05" upper="2.4" effort="50" velocity="20"/>
  </joint>
  <link name="right_shin">
    <inertial><origin xyz="0 0 -0.09"/><mass value="0.7"/><inertia ixx="0.002" iyy="0.002" izz="0.00017" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.09"/><geometry><cylinder radius="0.022" length="0.18"/></geometry></collision>
  </link>
  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shin"/><child link="right_ankle"/><origin xyz="0 0 -0.21"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.7" effort="20" velocity="20"/>
  </joint>
  <link name="right_ankle">
    <inertial><mass value="0.1"/><inertia ixx="1.6e-05" iyy="1.6e-05" izz="1.6e-05" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle"/><child link="right_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="12" velocity="20"/>
  </joint>
  <link name="right_foot">
    <inertial><origin xyz="0.02 0 -0.028"/><mass value="0.25"/><inertia ixx="8e-05" iyy="0.00047" izz="0.00054" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.02 0 -0.028"/><geometry><box size="0.15 0.06 0.016"/></geometry></collision>
  </link>
  <joint name="right_shoulder_pitch" type="revolute">
    <parent link="chest"/><child link="right_shoulder"/><origin xyz="0 -0.135 0.18"/><axis xyz="0 1 0"/>
    <limit lower="-3" upper="1.2" effort="10" velocity="20"/>
  </joint>
  <link name="right_shoulder">
    <inertial><mass value="0.25"/><inertia ixx="9e-05" iyy="9e-05" izz="9e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <joint name="right_shoulder_roll" type="revolute">
    <parent link="right_shoulder"/><child link="right_upper_arm"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-2" upper="0.3" effort="10" velocity="20"/>
  </joint>
  <link name="right_upper_arm">
    <inertial><origin xyz="0 0 -0.075"/><mass value="0.35"/><inertia ixx="0.00052" iyy="0.00052" izz="5.7e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 -0.075"/><geometry><cylinder radius="0.018" length="0.13"/></geometry></collision>
  </link>
  <joint name="right_elbow" type="revolute">
    <parent link="right_upper_arm"/><child link="right_forearm"/><origin xyz="0 0 -0.15"/><axis xyz="0 1 0"/>
    <limit lower="-1.2" upper="1.6" effort="6" velocity="20"/>
  </joint>
  <link name="right_forearm">
    <inertial><origin xyz="0.07 0 0"/><mass value="0.25"/><inertia ixx="3.3e-05" iyy="0.00042" izz="0.00042" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.07 0 0"/><geometry><box size="0.14 0.028 0.028"/></geometry></collision>
  </link>
</robot>
