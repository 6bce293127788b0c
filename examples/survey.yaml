# A goal for examples/team.toml: the planner decides who does what.
visit:
  mast: {x: 620, y: 280, duration: 20}
  gate: {x: -40, y: 120, latest: 2m}
deliver:
  pump: {from: {x: 280, y: -40}, to: {x: 350, y: 200}, load: 25}
search:
  field:
    area: [{x: 0, y: 0}, {x: 600, y: 0}, {x: 600, y: 300}, {x: 300, y: 150}, {x: 0, y: 300}]
return: true
