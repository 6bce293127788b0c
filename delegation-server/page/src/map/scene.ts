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

export function compose(missions: Mission[], agents: Agent[], frame: Frame): Scene {
  const scene: Scene = { agents: [], routes: new Map(), areas: [], paths: [], stops: [], doubted: new Set() };
  scene.agents = agents.filter((agent) => agent.position && frameOf(agent.position) === frame);
  const turn = ({ mission, leaf }: { mission: Mission; leaf: Leaf }): number =>
    leaf.state === "running" ? 0 : mission.submitted_at + (leaf.planned_s?.[0] ?? 0);
  const work = missions.flatMap((mission) => mission.leaves.map((leaf) => ({ mission, leaf })));
  for (const { mission, leaf } of work.sort((a, b) => turn(a) - turn(b))) {
    if (leaf.state === "in_doubt") scene.doubted.add(leaf.agent ?? "");
    const places = leaf.places ?? [];
    const [first, last] = [places[0], places.at(-1)];
    if (!first || !last || frameOf(first) !== frame) continue;
    let ahead = places;
    if (leaf.name === "search-area") {
      scene.areas.push({ leaf, corners: places, trail: fleet.trails.get(mission.id)?.get(leaf.path) ?? [] });
      ahead = leaf.state === "running" ? [] : [first];
    } else {
      scene.stops.push({ place: last, leaf });
      if (places.length > 1 && leaf.state !== "pending") {
        scene.paths.push(places);
        ahead = [];
      }
    }
    if (leaf.agent && (leaf.state === "pending" || leaf.state === "running")) {
      const route = scene.routes.get(leaf.agent) ?? [];
      route.push(...ahead);
      scene.routes.set(leaf.agent, route);
    }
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
