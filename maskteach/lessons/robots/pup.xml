<!-- A small quadruped of 3 kg. It has links and joints alone: `maskteach init` supplies the rest. -->
<mujoco model="pup">
  <default>
    <geom type="capsule"/>
    <default class="hip">
      <joint axis="1 0 0" range="-40 40" actuatorfrcrange="-5 5"/>
      <geom size="0.024" mass="0.15"/>
    </default>
    <default class="thigh">
      <joint axis="0 1 0" range="-30 130" actuatorfrcrange="-5 5"/>
      <geom size="0.014" fromto="0 0 0 0 0 -0.13" mass="0.14"/>
    </default>
    <default class="calf">
      <joint axis="0 1 0" range="-155 -20" actuatorfrcrange="-6 6"/>
      <geom size="0.008" fromto="0 0 0 0 0 -0.12" mass="0.04"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.014" pos="0 0 -0.13" mass="0.02"/>
    </default>
  </default>
  <worldbody>
    <body name="trunk">
      <geom type="box" size="0.125 0.045 0.03" mass="1.5"/>
      <geom name="head" type="ellipsoid" size="0.045 0.032 0.028" pos="0.165 0 0.035" mass="0.1"/>
      <body name="front_right_hip" pos="0.115 -0.035 0">
        <joint name="front_right_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 -0.025 0"/>
        <body name="front_right_thigh" pos="0 -0.045 0">
          <joint name="front_right_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="front_right_calf" pos="0 0 -0.13">
            <joint name="front_right_calf" class="calf"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_left_hip" pos="0.115 0.035 0">
        <joint name="front_left_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 0.025 0"/>
        <body name="front_left_thigh" pos="0 0.045 0">
          <joint name="front_left_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="front_left_calf" pos="0 0 -0.13">
            <joint name="front_left_calf" class="calf"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="back_right_hip" pos="-0.115 -0.035 0">
        <joint name="back_right_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 -0.025 0"/>
        <body name="back_right_thigh" pos="0 -0.045 0">
          <joint name="back_right_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="back_right_calf" pos="0 0 -0.13">
            <joint name="back_right_calf" class="calf"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="back_left_hip" pos="-0.115 0.035 0">
        <joint name="back_left_hip" class="hip"/>
        <geom class="hip" fromto="0 0 0 0 0.025 0"/>
        <body name="back_left_thigh" pos="0 0.045 0">
          <joint name="back_left_thigh" class="thigh"/>
          <geom class="thigh"/>
          <body name="back_left_calf" pos="0 0 -0.13">
            <joint name="back_left_calf" class="calf"/>
            <geom class="calf"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
