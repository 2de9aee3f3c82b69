<?xml version="1.0" encoding="UTF-8"?>
<!-- For the actor that elf.py builds. -->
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
  <!-- The legs go on with what they were doing, so each strike returns to the state that it came from. -->
  <state name="attack">
    <splitBody rootBone="spine">
      <lower><keepPreviousState/></lower>
      <upper><clip name="strike" loop="false"/></upper>
    </splitBody>
  </state>
  <state name="standingAttack">
    <splitBody rootBone="spine">
      <lower><keepPreviousState/></lower>
      <upper><clip name="strike" loop="false"/></upper>
    </splitBody>
  </state>

  <transitionSet name="start">
    <transition action="forward" toState="move" blendTime="0.2"/>
  </transitionSet>
  <transitionSet name="halt">
    <transition action="stop" toState="idle" blendTime="0.25"/>
  </transitionSet>

  <transitions fromState="idle">
    <transitionSet ref="start"/>
    <transition action="strike" toState="standingAttack" blendTime="0.1"/>
  </transitions>
  <transitions fromState="move">
    <transitionSet ref="halt"/>
    <transition action="strike" toState="attack" blendTime="0.1"/>
  </transitions>
  <transitions fromState="attack">
    <transitionSet ref="halt" blendTime="0.4"/>
    <defaultTransition toState="move" blendTime="0.2"/>
  </transitions>
  <transitions fromState="standingAttack">
    <transitionSet ref="start" blendTime="0.3"/>
    <defaultTransition toState="idle" blendTime="0.2"/>
  </transitions>
</animationGraph>
