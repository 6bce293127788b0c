# Waters the beds once the button is pressed.
name: seq
children:
  - {name: wait-for, params: {subject: button, relation: pressed, equals: true, timeout: 1h}}
  - {name: pump, params: {state: "on", duration: 3s}}
