# Presses the button. Only an agent that runs with --simulate has this action.
name: simulate-input
params: {name: button}
