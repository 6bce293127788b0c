# Airs the greenhouse if it is warm, and closes it if not. A stale reading fails the mission and moves nothing.
name: if
params: {subject: air, relation: temperature, above: 25}
children:
  - name: seq
    children:
      - {name: vent, params: {angle: 90}}
      - {name: fan, params: {level: 0.8}}
  - name: seq
    children:
      - {name: fan, params: {level: 0}}
      - {name: vent, params: {angle: 0}}
