<?xml version="1.0" encoding="UTF-8"?>
<animationGraph initialState="idle"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="../formats/graph/graph.xsd">
  <!-- Metres a second. -->
  <parameter name="speed" default="1" min="1" max="4"/>

  <state name="idle"><clip name="idle"/></state>
  <state name="move">
    <blend1D parameter="speed">
      <clip name="walk" at="1"/>
      <clip name="run" at="4"/>
    </blend1D>
  </state>

  <transitions fromState="idle">
    <transition action="forward" toState="move" blendTime="0.3"/>
  </transitions>
  <transitions fromState="move">
    <transition action="stop" toState="idle" blendTime="0.4"/>
  </transitions>
</animationGraph>
