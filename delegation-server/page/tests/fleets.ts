// Fleet files and tasks that several tests use.

export const VEHICLES = `
[[agent]]
name = "uav-1"
position = { latitude = 57.7600, longitude = 16.6800 }
[agent.vehicle]
max_speed = 12.0
range = 1e6
time_scale = 20

[[agent]]
name = "uav-2"
position = { latitude = 57.7650, longitude = 16.6900 }
[agent.vehicle]
max_speed = 10.0
time_scale = 20

[[agent]]
name = "garden"
[[agent.command]]
action = "water"
run = ["sh", "-c", "cat >> watered; echo >> watered"]
parameters = [{ name = "litres", min = 0, max = 10 }]
`;

/** `dose` cannot be repeated. It notes each start, and runs until its agent is gone. */
export const DOSER = `
[[agent]]
name = "doser"
[[agent.command]]
action = "dose"
run = ["sh", "-c", "echo x >> doses; while kill -0 $PPID; do sleep 0.1; done"]
duration = "1h"
`;

export const HOUSE = `
[[agent]]
name = "house"
[[agent.gpio]]
action = "lamp"
pin = 17
room = "hall"
[[agent.gpio]]
action = "fan"
pin = 27
kind = "pwm"
room = "kitchen"
[[agent.sensor]]
name = "air"
kind = "bme280"
interval = "1s"
room = "kitchen"
`;

export const LONG_WAIT = { name: "wait", label: "long wait", params: { duration: "1h" } };
