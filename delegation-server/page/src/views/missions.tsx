// The searchable list of missions.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api";
import { useFleet } from "../fleet";
import { count } from "../format";
import { Empty } from "../parts/Empty";
import { MissionDetail } from "../parts/MissionDetail";
import { byUrgency, MissionRow } from "../parts/MissionRow";
import { Split } from "../parts/Split";
import { tell } from "../parts/Toasts";
import type { Mission } from "../types";
import type { View } from ".";

/** How many missions are fetched at a time, and how many are listed. */
const [FETCHED, LISTED] = [250, 100];

function matches(mission: Mission, search: string): boolean {
  const { id, name, state, message, agents } = mission;
  const text = [id, name, state, state.replace("_", " "), message, ...agents].join(" ").toLowerCase();
  return search.split(/\s+/).every((word) => text.includes(word));
}

function Page({ item }: { item?: string }): JSX.Element {
  const fleet = useFleet();
  const [search, setSearch] = useState("");
  const [listed, setListed] = useState(LISTED);
  const [past, setPast] = useState({ missions: [] as Mission[], left: 0, isLoaded: false });
  const load = async (earlier: Mission[]): Promise<void> => {
    // The server lists the open missions first, and the stream has brought those.
    const offset = [...fleet.missions.values()].filter((mission) => !mission.ended).length + earlier.length;
    const page = await call<{ missions: Mission[]; total: number }>("status", { offset, limit: FETCHED });
    if (!page.missions) return tell({ text: page.message, good: false });
    const missions = [...earlier, ...page.missions.filter((mission) => mission.ended)];
    setPast({ missions, left: Math.max(0, (page.total ?? 0) - offset - FETCHED), isLoaded: true });
  };
  useEffect(() => void load([]), [fleet.epoch]);

  const all = new Map([...past.missions, ...fleet.missions.values()].map((mission) => [mission.id, mission]));
  const wanted = search.trim().toLowerCase();
  const found = [...all.values()].filter((mission) => !wanted || matches(mission, wanted)).sort(byUrgency);
  const list = (
    <>
      <input
        type="search"
        aria-label="Search missions"
        placeholder="Name, agent, state or id"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <ul class="rows">
        {found.slice(0, listed).map((mission) => (
          <MissionRow key={mission.id} mission={mission} current={mission.id === item} />
        ))}
      </ul>
      {all.size === 0 && past.isLoaded && (
        <Empty title="No missions yet">
          Send a vehicle from the <a href="#/map">map</a>, or <a href="#/new">write a task</a>.
        </Empty>
      )}
      {all.size > 0 && found.length === 0 && (
        <p class="muted">None of the newest {count(all.size, "mission")} matches.</p>
      )}
      {found.length === 0 && /^[0-9a-f-]{4,36}$/.test(wanted) && <a href={`#/missions/${wanted}`}>Look this id up</a>}
      {found.length > listed ? (
        <button type="button" onClick={() => setListed(listed + LISTED)}>
          Show more of {found.length.toLocaleString()}
        </button>
      ) : (
        past.left > 0 && (
          <button type="button" onClick={() => load(past.missions)}>
            Look among {count(past.left, "older mission")}
          </button>
        )
      )}
    </>
  );
  return (
    <Split path="missions" title="Missions" isOpen={Boolean(item)} list={list}>
      {item ? (
        <MissionDetail key={item} id={item} />
      ) : (
        all.size > 0 && <Empty title="Choose a mission">See its tree, its timeline and why it went to whom.</Empty>
      )}
    </Split>
  );
}

export const missions: View = {
  path: "missions",
  title: "Missions",
  icon: "M3 6l2 2 3-4M3 16l2 2 3-4M12 7h9M12 17h9",
  Page,
};
