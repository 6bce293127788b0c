// What is known of each leaf in doubt, and the three ways to settle it.

import type { JSX } from "preact";
import { canControl, fleet } from "../fleet";
import { moment } from "../format";
import type { Leaf, Mission } from "../types";
import { Icon } from "./Icon";
import { order } from "./Toasts";

const RESOLUTIONS = [
  ["done", "It was done", "The mission goes on after it."],
  ["retry", "Run it again", "It did not happen."],
  ["fail", "Count it as failed", "Fallbacks and clean-up apply."],
] as const;

function Resolutions({ id, path }: { id: string; path?: string }): JSX.Element {
  return (
    <div class="resolutions">
      {RESOLUTIONS.map(([outcome, title, effect]) => (
        <button
          type="button"
          key={outcome}
          disabled={!canControl()}
          onClick={() => order("resolve", { id, outcome, path })}
        >
          <strong>{title}</strong> <small>{effect}</small>
        </button>
      ))}
    </div>
  );
}

function known(leaf: Leaf, mission: Mission): string {
  const start =
    leaf.start_s === null
      ? "No start was reported."
      : `It started at ${moment(mission.submitted_at + leaf.start_s)}, and no end was reported.`;
  const isOnline = fleet.agents.get(leaf.agent ?? "")?.online;
  return `${start} ${leaf.agent} is ${isOnline ? "online" : "offline; if it comes back, its report may settle this"}.`;
}

export function Doubt({ mission }: { mission: Mission }): JSX.Element {
  const leaves = mission.leaves.filter((leaf) => leaf.state === "in_doubt");
  return (
    <section class="card doubt" aria-label="In doubt">
      <h2>
        <Icon name="in_doubt" /> Was this done?
      </h2>
      <p>{mission.message}</p>
      <p>Look at the real thing, make sure that the agent is not still acting, and say what you found.</p>
      {leaves.slice(0, 50).map((leaf) => (
        <div key={leaf.path}>
          <p>
            <strong>{leaf.label ?? leaf.name}.</strong> {known(leaf, mission)}
          </p>
          <Resolutions id={mission.id} path={leaf.path} />
        </div>
      ))}
      {leaves.length === 0 && <Resolutions id={mission.id} />}
    </section>
  );
}
