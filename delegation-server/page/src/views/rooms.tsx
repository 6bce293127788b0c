// The house: each room with its sensors and its devices.

import type { JSX } from "preact";
import { useFleet } from "../fleet";
import { value, words } from "../format";
import { ActionButtons, isSimple } from "../parts/Actions";
import { Empty } from "../parts/Empty";
import { type AgentReading, ReadingTiles, useReadings } from "../parts/Readings";
import { AgentState } from "../parts/State";
import type { Action, Agent } from "../types";
import type { View } from ".";

const NO_ROOM = "No room";

interface Device {
  agent: Agent;
  action: Action;
  /** What the device itself last reported. */
  state?: AgentReading;
}

interface Room {
  name: string;
  devices: Device[];
  readings: AgentReading[];
}

function arrange(agents: Agent[], readings: AgentReading[]): Room[] {
  const rooms = new Map<string, Room>();
  const room = (given?: string | null): Room => {
    const name = given?.trim() || NO_ROOM;
    const found = rooms.get(name.toLowerCase()) ?? { name, devices: [], readings: [] };
    rooms.set(name.toLowerCase(), found);
    return found;
  };
  const unplaced = new Set(readings);
  for (const agent of agents) {
    const isVehicle = agent.actions.includes("move-to");
    for (const action of agent.definitions.filter((action) => isSimple(action) && (action.room || !isVehicle))) {
      const own = readings.filter((reading) => reading.agent === agent.name && reading.subject === action.name);
      const state = own.find((reading) => reading.relation === "state") ?? own[0];
      if (state) unplaced.delete(state);
      room(action.room).devices.push({ agent, action, state });
    }
  }
  for (const reading of unplaced) room(reading.room).readings.push(reading);
  const last = (each: Room): number => Number(each.name === NO_ROOM);
  return [...rooms.values()].sort((a, b) => last(a) - last(b) || a.name.localeCompare(b.name));
}

function isOn({ state }: Device): boolean {
  return !state?.stale && ["on", "true"].includes(String(state?.value).toLowerCase());
}

function Page(): JSX.Element {
  const readings = useReadings();
  const rooms = arrange([...useFleet().agents.values()], readings ?? []);
  if (rooms.length === 0) {
    return readings ? (
      <Empty title="No devices yet">
        Give a device, pin or sensor a <code>room</code> in its fleet file, and it appears here with its readings and
        buttons.
      </Empty>
    ) : (
      <Empty title="Loading…" />
    );
  }
  return (
    <div class="page stack">
      <h1>Rooms</h1>
      <div class="house">
        {rooms.map((room) => (
          <section key={room.name} class={room.devices.some(isOn) ? "room lit" : "room"} aria-label={room.name}>
            <h2>{words(room.name)}</h2>
            {room.readings.length > 0 && <ReadingTiles readings={room.readings} />}
            {room.devices.map((device) => {
              const { agent, action, state } = device;
              return (
                <div class="device" key={`${agent.name}/${action.name}`}>
                  <div>
                    <strong>
                      {action.name}{" "}
                      {state && !state.stale && (
                        <span class={isOn(device) ? "tag on" : "tag"}>
                          {value(state.value)} {state.unit}
                        </span>
                      )}
                    </strong>
                    <small>
                      <a href={`#/agents/${agent.name}`}>{agent.name}</a>{" "}
                      {!agent.online && <AgentState agent={agent} />}
                      {state?.stale && ` · state unknown: ${state.stale}`}
                    </small>
                  </div>
                  <ActionButtons agent={agent} action={action} />
                </div>
              );
            })}
          </section>
        ))}
      </div>
    </div>
  );
}

export const rooms: View = { path: "rooms", title: "Rooms", icon: "M3 11l9-8 9 8M5 10v10h14V10M10 20v-6h4v6", Page };
