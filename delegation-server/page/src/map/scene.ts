// What is to be drawn: the missions' routes and areas, worked out once for each change instead of for each frame.

import { fleet } from "../fleet";
import type { Agent, Leaf, Mission, Point } from "../types";
import { type Frame, frameOf } from "./geometry";

export interface Area {
  leaf: Leaf;
  corners: Point[];
  trail: Point[];
}

export interface Scene {
  agents: Agent[];
  /** The places that each agent has yet to reach, in order. */
  routes: Map<string, Point[]>;
  areas: Area[];
  /** Paths under way. How many of their waypoints are behind the agent is not known. */
  paths: Point[][];
  stops: { place: Point; leaf: Leaf }[];
  /** Agents with a leaf in doubt. */
  doubted: Set<string>;
}

/** One mission's share of a scene. */
interface Part extends Pick<Scene, "routes" | "paths" | "stops"> {
  searches: Leaf[];
  doubts: Leaf[];
  frame?: Frame;
  /** Orders the missions of one agent: one that runs, and then the others as they came. */
  turn: number;
}

/** A record is replaced when it changes, so its part is worked out once. */
const parts = new WeakMap<Mission, Part>();

function partOf(mission: Mission): Part {
  const turn = mission.leaves.some((leaf) => leaf.state === "running") ? 0 : mission.submitted_at;
  const doubts = mission.leaves.filter((leaf) => leaf.state === "in_doubt");
  const part: Part = { routes: new Map(), paths: [], stops: [], searches: [], doubts, turn };
  const start = (leaf: Leaf): number => (leaf.state === "running" ? -1 : (leaf.planned_s?.[0] ?? 0));
  for (const leaf of mission.leaves.toSorted((a, b) => start(a) - start(b))) {
    const places = leaf.places ?? [];
    const [first, last] = [places[0], places.at(-1)];
    if (!first || !last) continue;
    part.frame = frameOf(first);
    let ahead = places;
    if (leaf.name === "search-area") {
      part.searches.push(leaf);
      ahead = leaf.state === "running" ? [] : [first];
    } else {
      part.stops.push({ place: last, leaf });
      if (places.length > 1 && leaf.state !== "pending") {
        part.paths.push(places);
        ahead = [];
      }
    }
    if (leaf.agent && (leaf.state === "pending" || leaf.state === "running")) {
      const route = part.routes.get(leaf.agent) ?? [];
      route.push(...ahead);
      part.routes.set(leaf.agent, route);
    }
  }
  parts.set(mission, part);
  return part;
}

export function compose(missions: Mission[], agents: Agent[], frame: Frame): Scene {
  const scene: Scene = { agents: [], routes: new Map(), areas: [], paths: [], stops: [], doubted: new Set() };
  scene.agents = agents.filter((agent) => agent.position && frameOf(agent.position) === frame);
  const all = missions.map((mission) => ({ id: mission.id, part: parts.get(mission) ?? partOf(mission) }));
  for (const { id, part } of all.sort((a, b) => a.part.turn - b.part.turn)) {
    for (const leaf of part.doubts) scene.doubted.add(leaf.agent ?? "");
    if (part.frame !== frame) continue;
    for (const [agent, route] of part.routes) scene.routes.set(agent, scene.routes.get(agent)?.concat(route) ?? route);
    for (const leaf of part.searches) {
      scene.areas.push({ leaf, corners: leaf.places ?? [], trail: fleet.trails.get(id)?.get(leaf.path) ?? [] });
    }
    scene.paths.push(...part.paths);
    scene.stops.push(...part.stops);
  }
  return scene;
}

/** Every place in a scene. */
export function extent(scene: Scene, whereIs: (agent: Agent) => Point | undefined): Point[] {
  return [
    ...scene.agents.flatMap((agent) => whereIs(agent) ?? []),
    ...[...scene.routes.values(), ...scene.paths, ...scene.areas.map((area) => area.corners)].flat(),
    ...scene.stops.map((stop) => stop.place),
  ];
}
