<animationGraph initialState="rest">
  <parameter name="speed" default="0" min="0" max="4"/>
  <parameter name="lean" default="0"/>
  <state name="rest"><clip name="sway" loop="true"/></state>
  <state name="move">
    <blend1D parameter="speed">
      <clip name="sway" at="1"/>
      <lerp at="3" parameter="lean"><clip name="bend"/><clip name="wave"/></lerp>
    </blend1D>
  </state>
  <state name="aim">
    <blend2D parameterX="speed" parameterY="lean">
      <clip name="sway" x="0" y="0"/>
      <masked rootBone="top" x="3" y="0"><clip name="sway"/><clip name="wave"/></masked>
      <additive x="0" y="1" weight="0.5" reference="sway"><clip name="sway"/><clip name="bend" speed="2"/></additive>
    </blend2D>
  </state>
  <state name="greet">
    <splitBody rootBone="upper">
      <lower><keepPreviousState/></lower>
      <upper><clip name="wave" loop="false"/></upper>
    </splitBody>
  </state>
  <transitionSet name="gestures">
    <transition action="greet" toState="greet" blendTime="0.3"/>
  </transitionSet>
  <transitions fromState="rest">
    <transition toState="move"><condition parameter="speed" above="0.5"/></transition>
  </transitions>
  <transitions fromState="move"><transitionSet ref="gestures" blendTime="0.1"/></transitions>
  <transitions fromState="greet"><defaultTransition after="0.5" toState="aim" blendTime="0.1"/></transitions>
  <transitions fromState="*"><transition action="stop" toState="rest"/></transitions>
</animationGraph>
