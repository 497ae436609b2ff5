<!-- The renderer adds the objects, and sets sizes, poses and colours. A wall's z axis faces the room, for its texture. -->
<mujoco model="room">
  <statistic extent="1" center="0 0 0"/>
  <visual>
    <headlight ambient="0.37 0.37 0.37" diffuse="0.15 0.15 0.15" specular="0 0 0"/>
    <quality offsamples="4" numslices="36" numstacks="18" numquads="4"/>
    <map znear="0.3" zfar="30"/>
  </visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1="1 1 1" rgb2="0.5 0.5 0.5"/>
    <texture name="patches" type="cube" builtin="flat" width="96" rgb1="1 1 1" rgb2="1 1 1"/>
    <!-- An edit that gives a plain surface a texture fills one of these. A frame has up to two edits. -->
    <texture name="sheet 0" type="2d" builtin="flat" width="1" height="1"/>
    <texture name="faces 0" type="cube" builtin="flat" width="1"/>
    <texture name="sheet 1" type="2d" builtin="flat" width="1" height="1"/>
    <texture name="faces 1" type="cube" builtin="flat" width="1"/>
    <material name="floor" texture="tiles" texuniform="true" texrepeat="5 5" specular="0"/>
    <material name="wall" texture="tiles" texuniform="true" texrepeat="4 4" specular="0"/>
    <material name="object" texture="patches" specular="0.6" shininess="0.5"/>
  </asset>
  <worldbody>
    <camera name="view"/>
    <light name="key" type="directional" castshadow="true" specular="0.4 0.4 0.4"/>
    <light name="lamp" pos="0 -1 2.5" cutoff="180" exponent="0" castshadow="false"
           diffuse="0.22 0.22 0.22" specular="0 0 0"/>
    <geom name="floor" type="box" size="5 5 0.05" pos="0 0 -0.05" material="floor"/>
    <geom name="back" type="box" size="5 3 0.05" pos="0 2 2.5" xyaxes="1 0 0 0 0 1" material="wall"/>
    <geom name="left" type="box" size="5 3 0.05" pos="-2 0 2.5" xyaxes="0 1 0 0 0 1" material="wall"/>
    <geom name="right" type="box" size="5 3 0.05" pos="2 0 2.5" xyaxes="0 -1 0 0 0 1" material="wall"/>
  </worldbody>
</mujoco>
