// A map. Leaflet pans, zooms and shows tiles and the floor plan; `paint` draws the fleet over it.

import * as Leaflet from "leaflet";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { request } from "../api";
import { fleet, whereIs } from "../fleet";
import { Choice } from "../parts/Choice";
import { Icon } from "../parts/Icon";
import { tell } from "../parts/Toasts";
import type { Agent, Mission, Point } from "../types";
import { type Frame, frameOf, fromMap, toMap } from "./geometry";
import { type Draft, paint } from "./paint";
import { compose, extent, type Scene } from "./scene";

/** How near to an agent, in pixels, a click selects it. */
const REACH = 22;

interface Props {
  missions: Mission[];
  agents: Agent[];
  draft?: Draft;
  selected?: string;
  /** A click, or Enter on the map's centre, with the agent that is there. */
  onPick?: (point: Point, agent?: string) => void;
  /** It is part of a page that scrolls, so the wheel does not zoom. */
  inset?: boolean;
}

function addBackdrop(map: Leaflet.Map, frame: Frame): void {
  const { tiles, floor_plan } = fleet.session ?? {};
  if (frame === "geographic" && tiles) Leaflet.tileLayer(tiles.url, { maxNativeZoom: 19, maxZoom: 22 }).addTo(map);
  if (frame === "indoor" && floor_plan) {
    const [reader, bounds] = [new FileReader(), Leaflet.latLngBounds(planCorners().map(toMap))];
    reader.onload = () =>
      Leaflet.imageOverlay(`${reader.result}`, bounds, { alt: "Floor plan" })
        .on("error", () => tell({ text: "The floor plan is damaged, or not the picture its name says.", good: false }))
        .addTo(map);
    map.on("unload", () => {
      reader.onload = null;
    });
    // An image's own request could not carry the token. If this one fails, the grid is still there.
    request("floor-plan")
      .then(async (response) => reader.readAsDataURL(await response.blob()))
      .catch(() => {});
  }
}

function planCorners(): Point[] {
  const plan = fleet.session?.floor_plan;
  return plan ? [fromMap(plan[1], plan[0], "indoor"), fromMap(plan[3], plan[2], "indoor")] : [];
}

/** Sets a map up in `holder`, and draws `latest()` on `surface` at each `redraw`, and for as long as anything moves. */
function mount(holder: HTMLElement, surface: HTMLCanvasElement, frame: Frame, latest: () => Props & { scene: Scene }) {
  const isIndoor = frame === "indoor";
  const map = Leaflet.map(holder, {
    ...(isIndoor ? { crs: Leaflet.CRS.Simple, minZoom: -12, maxZoom: 10 } : { minZoom: 2, maxZoom: 22 }),
    zoomAnimation: false,
    zoomSnap: 0.25,
    attributionControl: false,
    doubleClickZoom: false,
    scrollWheelZoom: !latest().inset,
  }).setView([0, 0], 2);
  Leaflet.control.scale({ imperial: false }).addTo(map);
  addBackdrop(map, frame);
  const hasGrid = isIndoor ? !fleet.session?.floor_plan : !fleet.session?.tiles;
  const placeOf = ({ lat, lng }: Leaflet.LatLng): Point => fromMap(lat, lng, frame);
  let [origin, isHeld, isFitting, fitted] = [placeOf(map.getCenter()), false, false, 0];

  const fit = (): void => {
    const places = [...extent(latest().scene, whereIs), ...(isIndoor ? planCorners() : [])];
    if (places.length === 0) return;
    isFitting = true;
    map.fitBounds(places.map(toMap), { padding: [56, 56], maxZoom: isIndoor ? 6 : 17, animate: false });
    [isFitting, isHeld, origin] = [false, false, isIndoor ? fromMap(0, 0, frame) : placeOf(map.getCenter())];
  };
  // Until the user moves the map or points at it, it keeps everything in view.
  const follow = (): void => {
    const { scene, draft } = latest();
    if (isHeld || draft || performance.now() - fitted < 500) return;
    const [view, places] = [map.getBounds(), extent(scene, whereIs)];
    if (places.length > 0 && (fitted === 0 || places.some((place) => !view.contains(toMap(place))))) fit();
    if (places.length > 0) fitted = performance.now();
  };
  const pick = (at: Leaflet.LatLng): void => {
    const pixel = map.project(at);
    const gap = (agent: Agent): number => map.project(toMap(whereIs(agent) ?? origin)).distanceTo(pixel);
    const near = latest().scene.agents.filter((agent) => gap(agent) < REACH);
    latest().onPick?.(placeOf(isIndoor ? at : at.wrap()), near.sort((a, b) => gap(a) - gap(b))[0]?.name);
  };

  let animation = 0;
  const redraw = (): void => {
    animation ||= requestAnimationFrame(draw);
  };
  const draw = (): void => {
    const [pen, props] = [surface.getContext("2d"), latest()];
    if (!pen) return;
    follow();
    const [size, corner, ratio] = [map.getSize(), map.getPixelBounds().getTopLeft(), devicePixelRatio];
    const [width, height] = [Math.round(size.x * ratio), Math.round(size.y * ratio)];
    if (surface.width !== width || surface.height !== height) [surface.width, surface.height] = [width, height];
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    const project = (point: Point): Leaflet.Point => map.project(toMap(point)).subtract(corner);
    const canvas = { pen, size, project, centre: placeOf(map.getCenter()), origin: hasGrid ? origin : undefined };
    animation = 0;
    if (paint(canvas, props.scene, props.draft, props.selected)) redraw();
  };
  const resizing = new ResizeObserver(() => {
    isFitting = true;
    map.invalidateSize();
    isFitting = false;
  });
  map.on("move zoom resize", () => {
    isHeld ||= !isFitting;
    redraw();
  });
  map.on("click", (event) => pick(event.latlng));
  map.on(
    "keydown",
    ({ originalEvent: { key, target } }) => key === "Enter" && target === holder && pick(map.getCenter()),
  );
  resizing.observe(holder);
  fit();
  redraw();
  const remove = (): void => {
    cancelAnimationFrame(animation);
    resizing.disconnect();
    map.remove();
  };
  return { fit, redraw, remove };
}

export function MapCanvas(props: Props): JSX.Element {
  const [chosen, choose] = useState<Frame>();
  const frames = new Set(props.agents.flatMap((agent) => (agent.position ? frameOf(agent.position) : [])));
  const place = props.missions[0]?.leaves.find((leaf) => leaf.places)?.places?.[0];
  if (place) frames.add(frameOf(place));
  if (fleet.session?.floor_plan && !props.inset) frames.add("indoor");
  const usual = frames.has("indoor") && !frames.has("geographic") ? "indoor" : "geographic";
  const frame = chosen && frames.has(chosen) ? chosen : usual;

  const current = { ...props, scene: compose(props.missions, props.agents, frame) };
  const [holder, surface, latest] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null), useRef(current)];
  const map = useRef<ReturnType<typeof mount> | undefined>(undefined);
  latest.current = current;
  map.current?.redraw();
  useEffect(() => {
    if (holder.current && surface.current)
      map.current = mount(holder.current, surface.current, frame, () => latest.current);
    return map.current?.remove;
  }, [frame, fleet.session]);

  const credit = frame === "geographic" && fleet.session?.tiles?.credit;
  return (
    <div class={`map${props.inset ? " inset" : ""}${props.draft ? " drawing" : ""}`}>
      <div ref={holder} role="application" aria-label="Map. Arrow keys move it, and Enter picks its centre." />
      <canvas ref={surface} />
      <div class="map-tools">
        {frames.size > 1 && (
          <Choice
            label="Coordinates"
            options={{ geographic: "Outdoor", indoor: "Indoor" }}
            chosen={frame}
            onChoose={choose}
          />
        )}
        <button type="button" aria-label="Show everything" title="Show everything" onClick={() => map.current?.fit()}>
          <Icon name="fit" />
        </button>
      </div>
      {credit && <small class="credit">{credit}</small>}
    </div>
  );
}
