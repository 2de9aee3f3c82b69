"""Graph files for tests. Needs no Blender."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Every element and attribute, for the puppet.
EVERYTHING = """<animationGraph initialState="idle">
  <parameter name="speed" default="1" min="0" max="5"/>
  <parameter name="side"/>
  <state name="idle"><clip name="idle" loop="true" speed="0.5"/></state>
  <state name="move">
    <blend1D parameter="speed" sync="true">
      <clip name="walk" at="1"/>
      <lerp at="4" weight="0.25" sync="false"><clip name="run"/><clip name="march"/></lerp>
    </blend1D>
  </state>
  <state name="élan">
    <blend2D parameterX="speed" parameterY="side" sync="1">
      <clip name="walk" x="0" y="0"/>
      <additive x="1" y="0" parameter="side" reference="idle"><clip name="run"/><clip name="bend"/></additive>
      <masked x="0" y="1" rootBone="arm.R" weight="1"><clip name="run"/><clip name="strike"/></masked>
    </blend2D>
  </state>
  <state name="attack">
    <splitBody rootBone="spine">
      <lower><keepPreviousState/></lower>
      <upper><clip name="strike"/></upper>
    </splitBody>
  </state>
  <transitionSet name="start">
    <transition action="forward" toState="move" blendTime="0.2"/>
  </transitionSet>
  <transitionSet name="back">
    <transitionSet ref="start"/>
    <defaultTransition after="0.8" toState="move" blendTime="0.2"/>
  </transitionSet>
  <transitions fromState="idle">
    <transitionSet ref="start" action="go" blendTime="0.1"/>
    <transition toState="élan">
      <condition parameter="side" above="0.5" atMost="9"/>
      <condition parameter="speed" atLeast="1" below="3" equals="2"/>
    </transition>
  </transitions>
  <transitions fromState="attack">
    <transitionSet ref="back" toState="idle" after="1"/>
  </transitions>
  <transitions fromState="*">
    <transition action="strike" toState="attack" blendTime="0.1"/>
  </transitions>
</animationGraph>
"""


def graph_text(body, initial="idle"):
    """The first line of `body` is line 1."""
    return f'<animationGraph initialState="{initial}">{body}</animationGraph>'


def state(name, content=None):
    """By default it plays the clip of its own name."""
    return f'<state name="{name}">{content or clip(name)}</state>'


def clip(name, **attributes):
    return element("clip", name=name, **attributes)


def split(bone, lower, upper):
    return f'<splitBody rootBone="{bone}"><lower>{lower}</lower><upper>{upper}</upper></splitBody>'


def leaving(source, *transitions):
    return element("transitions", *transitions, fromState=source)


def to(target, action=None, seconds=0, *conditions):
    return element("transition", *conditions, toState=target, blendTime=seconds, action=action)


def default(target, after=None, seconds=0, *conditions):
    return element("defaultTransition", *conditions, toState=target, blendTime=seconds, after=after)


def element(tag, *children, **attributes):
    written = "".join(f' {name}="{value}"' for name, value in attributes.items() if value is not None)
    return f"<{tag}{written}>{''.join(children)}</{tag}>"


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
