// Sensors' latest readings. Each opens a plot of its history.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { callFleet } from "../api";
import { moment, value, words } from "../format";
import { usePoll } from "../hooks";
import type { Reading } from "../types";
import { History } from "./History";
import { Icon } from "./Icon";

export interface AgentReading extends Reading {
  agent: string;
}

/** Every agent's readings, or `undefined` until they are known. */
export function useReadings(): AgentReading[] | undefined {
  const answer = usePoll(() => callFleet<{ readings: Reading[] }>("readings"), 750, []);
  const replies = answer?.replies?.toSorted((a, b) => `${a.agent}`.localeCompare(`${b.agent}`)) ?? [];
  return answer && replies.flatMap(({ agent = "", readings = [] }) => readings.map((it) => ({ ...it, agent })));
}

export function ReadingTiles({ readings }: { readings: AgentReading[] }): JSX.Element {
  const [plotted, setPlotted] = useState<AgentReading>();
  return (
    <div class="tiles">
      {readings.map((reading) => (
        <button
          type="button"
          key={`${reading.agent}/${reading.subject}/${reading.relation}`}
          class={reading.stale ? "tile stale" : "tile"}
          title={reading.at === null ? undefined : `Read at ${moment(reading.at)}`}
          onClick={() => setPlotted(reading)}
        >
          <small>
            {words(reading.relation)} · {reading.subject}
          </small>
          <strong>
            {value(reading.value)} <small>{reading.unit}</small>
          </strong>
          {reading.stale && (
            <small>
              <Icon name="in_doubt" /> Stale: {reading.stale}
            </small>
          )}
        </button>
      ))}
      {plotted && <History reading={plotted} onClose={() => setPlotted(undefined)} />}
    </div>
  );
}
