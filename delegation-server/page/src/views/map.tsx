// The live map, where a click sends a vehicle and a drawn area is searched.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { canControl, useFleet, whereIs } from "../fleet";
import { count } from "../format";
import { atHeight, frameOf, heightOf } from "../map/geometry";
import { MapCanvas } from "../map/MapCanvas";
import { AgentFacts } from "../parts/AgentFacts";
import { Choice } from "../parts/Choice";
import { PlanSummary, recordOf, useDelegation } from "../parts/delegation";
import { NoAgents } from "../parts/Empty";
import { byUrgency, MissionRow } from "../parts/MissionRow";
import { AgentState } from "../parts/State";
import type { Point } from "../types";
import type { View } from ".";

const TOOLS = { look: "Look", send: "Send", search: "Search" };
type Tool = keyof typeof TOOLS;

const HINTS = {
  send: "Click where a vehicle should go. Further clicks make a route.",
  search: "Click three or more corners of the area to search.",
};
/** How long an ended mission stays on the map, in milliseconds. */
const LINGER = 120_000;
const MAX_LISTED = 20;
const MAX_LINGERING = 20;

/** The task's JSON, or nothing while it has too few points. */
function taskOf(tool: Tool, points: Point[], agent: string): string {
  const pinned = agent ? { common_params: { execunit: `/${agent}` } } : {};
  if (tool === "search" && points.length >= 3) {
    // As a goal, the area is shared out among the vehicles.
    const search = { area: points };
    return JSON.stringify(agent ? { name: "search-area", params: search, ...pinned } : { search: { area: search } });
  }
  if (tool !== "send" || points.length === 0) return "";
  const [name, params] =
    points.length > 1 ? ["move-path", { waypoints: points }] : ["move-to", { waypoint: points[0] }];
  return JSON.stringify({ name, params, ...pinned });
}

function Page(): JSX.Element {
  const fleet = useFleet();
  const [tool, setTool] = useState<Tool>("look");
  const [points, setPoints] = useState<Point[]>([]);
  const [selected, setSelected] = useState("");
  const [typedHeight, setHeight] = useState<string>();
  const agents = [...fleet.agents.values()];
  const agent = fleet.agents.get(selected);
  const [ownHeight, setOwnHeight] = useState("0");
  const height = typedHeight ?? ownHeight;
  const task = taskOf(
    tool,
    points.map((point) => atHeight(point, Number(height))),
    selected,
  );
  const { plan, busy, preview, delegate } = useDelegation(task);
  useEffect(() => {
    const timer = task && setTimeout(preview, 150);
    return () => clearTimeout(timer);
  }, [task]);

  const select = (name: string): void => {
    const chosen = fleet.agents.get(name);
    const place = chosen && whereIs(chosen);
    setSelected(name);
    setOwnHeight(place ? `${Math.round(heightOf(place))}` : "0");
  };
  const pick = (point: Point, name = ""): void => {
    if (tool === "look") select(name);
    else setPoints((earlier) => [...earlier.filter((other) => frameOf(other) === frameOf(point)), point]);
  };
  const use = (next: Tool): void => {
    setTool(next);
    setPoints([]);
  };
  const send = async (): Promise<void> => {
    if (await delegate()) use("look");
  };

  const recent = [...fleet.missions.values()].filter((it) => !it.ended || performance.now() - (it.heard ?? 0) < LINGER);
  const open = recent.filter((mission) => !mission.ended).length;
  const shown = recent.sort(byUrgency).slice(0, open + MAX_LINGERING);
  const planned = plan?.success ? recordOf(plan) : undefined;
  const vehicles = agents.filter((each) => each.position);
  return (
    <div class="map-view">
      <MapCanvas
        agents={agents}
        missions={planned ? [...shown, planned] : shown}
        draft={tool === "look" ? undefined : { points, isArea: tool === "search" }}
        selected={selected}
        onPick={pick}
      />
      <aside class="stack" aria-label="Control">
        <h1 class="unseen">Map</h1>
        {!fleet.session?.read_only && (
          <Choice label="Tool" options={TOOLS} chosen={tool} onChoose={use} disabled={vehicles.length === 0} />
        )}
        {agents.length === 0 && <NoAgents />}
        {agents.length > 0 && vehicles.length === 0 && (
          <p class="muted">
            No agent has a position. Devices are shown under <a href="#/rooms">Rooms</a>.
          </p>
        )}
        {tool !== "look" && (
          <>
            <p class="muted">{HINTS[tool]}</p>
            <div class="fields">
              <label>
                Vehicle
                <select value={selected} onChange={(event) => select(event.currentTarget.value)}>
                  <option value="">Best available</option>
                  {vehicles.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </label>
              <label>
                Height (m)
                <input
                  type="number"
                  step="any"
                  value={height}
                  onInput={(event) => setHeight(event.currentTarget.value)}
                />
              </label>
            </div>
            <div class="buttons">
              <button type="button" class="primary" disabled={!task || busy || !canControl()} onClick={send}>
                Delegate
              </button>
              <button type="button" disabled={points.length === 0} onClick={() => setPoints(points.slice(0, -1))}>
                Undo
              </button>
            </div>
            {plan && <PlanSummary plan={plan} />}
          </>
        )}
        {tool === "look" && agent && (
          <section class="stack" aria-label="Selected agent">
            <header class="heading">
              <h2>
                <a href={`#/agents/${agent.name}`}>{agent.name}</a>
              </h2>
              <AgentState agent={agent} />
            </header>
            <AgentFacts agent={agent} />
          </section>
        )}
        {agents.length > 0 && <h2>{open > 0 ? count(open, "open mission") : "No open missions"}</h2>}
        {vehicles.length > 0 && shown.length === 0 && tool === "look" && !fleet.session?.read_only && (
          <p class="muted">Choose Send or Search, and click on the map.</p>
        )}
        <ul class="rows" aria-label="Missions">
          {shown.slice(0, MAX_LISTED).map((mission) => (
            <MissionRow key={mission.id} mission={mission} />
          ))}
        </ul>
      </aside>
    </div>
  );
}

export const map: View = { path: "map", title: "Map", icon: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14", Page };
