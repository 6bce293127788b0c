// Draws one frame on one canvas, which stays fast with thousands of agents and never reads a name as markup.

import { fleet, sighting, whereIs } from "../fleet";
import { percent } from "../format";
import { type Theme, theme } from "../theme";
import type { Agent, Point } from "../types";
import { advance } from "./geometry";
import type { Area, Scene } from "./scene";

/** With more agents than this in view they are drawn small, with no names and only their next legs. */
const CROWD = 60;
const MAX_STOPS = 1000;

export type Pixel = { x: number; y: number };

export interface Draft {
  points: Point[];
  isArea: boolean;
}

export interface Canvas {
  pen: CanvasRenderingContext2D;
  size: Pixel;
  project: (point: Point) => Pixel;
  /** A place in view. */
  centre: Point;
  /** The place to which the grid is fixed, if there is a grid. */
  origin?: Point;
}

function trace({ pen, project }: Canvas, points: Point[], closed = false): void {
  pen.beginPath();
  for (const { x, y } of points.map(project)) pen.lineTo(x, y);
  if (closed) pen.closePath();
}

function stroke(pen: CanvasRenderingContext2D, colour: string, width: number, alpha = 1): void {
  [pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [colour, width, alpha];
  pen.stroke();
  pen.globalAlpha = 1;
}

function fill(pen: CanvasRenderingContext2D, colour: string, alpha = 1): void {
  [pen.fillStyle, pen.globalAlpha] = [colour, alpha];
  pen.fill();
  pen.globalAlpha = 1;
}

function circle(pen: CanvasRenderingContext2D, { x, y }: Pixel, radius: number): void {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function write(pen: CanvasRenderingContext2D, text: string, x: number, y: number, colour: string): void {
  const short = text.length > 40 ? `${text.slice(0, 39)}…` : text;
  [pen.strokeStyle, pen.lineWidth, pen.fillStyle] = [theme().ground, 3, colour];
  pen.strokeText(short, x, y);
  pen.fillText(short, x, y);
}

function pixelsPerMetre({ project, centre }: Canvas): number {
  return project(advance(centre, [1, 0, 0], 1)).x - project(centre).x;
}

/** Squares of 1, 2 or 5 times a power of ten metres. */
function grid(canvas: Canvas, origin: Point, colours: Theme): void {
  const { pen, size } = canvas;
  const [scale, anchor] = [pixelsPerMetre(canvas), canvas.project(origin)];
  const power = 10 ** Math.floor(Math.log10(60 / scale));
  const step = [1, 2, 5, 10].map((factor) => factor * power * scale).find((pixels) => pixels >= 60) ?? 100;
  pen.fillStyle = colours.line;
  for (let x = anchor.x % step; x < size.x; x += step) pen.fillRect(Math.round(x), 0, 1, size.y);
  for (let y = anchor.y % step; y < size.y; y += step) pen.fillRect(0, Math.round(y), size.x, 1);
}

function area(canvas: Canvas, { leaf, corners, trail }: Area, colours: Theme, now: number, named: boolean): void {
  const { pen } = canvas;
  const isDone = leaf.state === "succeeded";
  trace(canvas, corners, true);
  fill(pen, isDone ? colours.good : colours.accent, isDone ? 0.3 : 0.07);
  stroke(pen, isDone ? colours.good : colours.accent, 1.5);
  const agent = fleet.agents.get(leaf.agent ?? "");
  if (!isDone && agent && trail.length > 0) {
    const here = leaf.state === "running" ? whereIs(agent, now) : undefined;
    pen.save();
    pen.clip();
    trace(canvas, here ? [...trail, here] : trail);
    stroke(
      pen,
      colours.good,
      Math.max(2, (fleet.tracks.get(agent.name)?.sweep_width ?? 0) * pixelsPerMetre(canvas)),
      0.3,
    );
    pen.restore();
  }
  if (named) {
    const pixels = corners.map(canvas.project);
    const [xs, top] = [pixels.map(({ x }) => x), Math.min(...pixels.map(({ y }) => y))];
    const covered = isDone ? " · searched" : leaf.progress === undefined ? "" : ` · ${percent(leaf.progress)}`;
    write(pen, `${leaf.label ?? "area"}${covered}`, (Math.min(...xs) + Math.max(...xs)) / 2, top - 11, colours.muted);
  }
}

/** An arrow along the heading, or a disc before it has moved. It is hollow when offline. */
function marker(pen: CanvasRenderingContext2D, agent: Agent, at: Pixel, radius: number, colour: string): void {
  const heading = fleet.tracks.get(agent.name)?.heading;
  if (heading === undefined) {
    circle(pen, at, radius * 0.65);
  } else {
    const corner = (turn: number, length: number): void =>
      pen.lineTo(at.x + Math.sin(heading + turn) * length, at.y - Math.cos(heading + turn) * length);
    pen.beginPath();
    corner(0, radius * 1.15);
    corner(2.45, radius);
    corner(Math.PI, radius * 0.35);
    corner(-2.45, radius);
    pen.closePath();
  }
  if (!agent.online) {
    stroke(pen, colour, 2);
    return;
  }
  if (radius > 8) stroke(pen, theme().surface, 4);
  fill(pen, colour);
}

function caption(pen: CanvasRenderingContext2D, agent: Agent, at: Pixel, isDoubted: boolean, colours: Theme): void {
  const battery = sighting(agent)?.battery ?? agent.battery;
  const notes = [isDoubted && "in doubt", !agent.online && "offline", agent.drained && "drained"].filter(Boolean);
  const text = [agent.name, ...(battery === undefined ? [] : [percent(battery)]), ...notes].join(" · ");
  write(pen, text, at.x, at.y + 26, colours.text);
  if (battery !== undefined) {
    pen.beginPath();
    pen.arc(at.x, at.y, 15, -Math.PI / 2, (2 * battery - 0.5) * Math.PI);
    stroke(pen, battery < 0.2 ? colours.bad : colours.good, 2);
  }
}

/** Returns whether anything in it moves. */
export function paint(canvas: Canvas, scene: Scene, draft?: Draft, selected?: string): boolean {
  const { pen, size, project } = canvas;
  const [colours, now] = [theme(), performance.now()];
  pen.clearRect(0, 0, size.x, size.y);
  [pen.font, pen.textAlign, pen.textBaseline] = ["600 12px system-ui, sans-serif", "center", "middle"];
  pen.lineJoin = "round";
  if (canvas.origin) grid(canvas, canvas.origin, colours);

  const inView = ({ x, y }: Pixel): boolean => x > -40 && y > -40 && x < size.x + 40 && y < size.y + 40;
  const placed = scene.agents.flatMap((agent) => {
    const place = whereIs(agent, now);
    return place ? [{ agent, place, at: project(place) }] : [];
  });
  const visible = placed.filter(({ at }) => inView(at));
  const isCrowded = visible.length > CROWD;
  const places = isCrowded ? [] : scene.stops;
  const stops = places.map(({ place, leaf }) => ({ leaf, at: project(place) })).filter(({ at }) => inView(at));

  for (const each of scene.areas) area(canvas, each, colours, now, scene.areas.length <= CROWD);
  pen.setLineDash([6, 5]);
  const routed =
    placed.length > CROWD ? placed.filter((it) => it.agent.name === selected || (!isCrowded && inView(it.at))) : placed;
  const routes = routed.map(({ agent, place }) => [place, ...(scene.routes.get(agent.name) ?? [])]);
  for (const points of scene.paths.length > CROWD ? routes : [...routes, ...scene.paths]) {
    trace(canvas, points);
    stroke(pen, colours.accent, 1.75, 0.8);
  }
  pen.setLineDash([]);
  if (isCrowded) {
    pen.beginPath();
    for (const { agent, at } of visible) {
      const next = scene.routes.get(agent.name)?.[0];
      const to = next ? project(next) : at;
      pen.moveTo(at.x, at.y);
      pen.lineTo(to.x, to.y);
    }
    stroke(pen, colours.accent, 1, 0.2);
  }
  for (const { leaf, at } of stops.slice(0, MAX_STOPS)) {
    circle(pen, at, 4);
    fill(pen, leaf.state === "succeeded" ? colours.good : colours.surface);
    stroke(pen, leaf.state === "succeeded" ? colours.good : colours.accent, 2);
    if (leaf.label && stops.length <= CROWD) write(pen, leaf.label, at.x, at.y - 14, colours.muted);
  }
  for (const { agent, at } of visible) {
    const [isDoubted, isSelected] = [scene.doubted.has(agent.name), agent.name === selected];
    if (isSelected) {
      circle(pen, at, 20);
      fill(pen, colours.accent, 0.2);
    }
    const colour = isDoubted ? colours.warn : agent.online && !agent.drained ? colours.accent : colours.muted;
    marker(pen, agent, at, isCrowded && !isSelected ? 5 : 11, colour);
    if (!isCrowded || isSelected || isDoubted) caption(pen, agent, at, isDoubted, colours);
  }
  if (draft) {
    trace(canvas, draft.points, draft.isArea);
    if (draft.isArea) fill(pen, colours.text, 0.06);
    stroke(pen, colours.text, 1.5);
    for (const [index, at] of draft.points.map(project).entries()) {
      circle(pen, at, 9);
      fill(pen, colours.text);
      pen.fillStyle = colours.surface;
      pen.fillText(`${index + 1}`, at.x, at.y + 1);
    }
  }
  return fleet.link === "live" && scene.agents.some((agent) => sighting(agent, now)?.velocity.some(Boolean));
}
