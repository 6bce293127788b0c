// A dialog with the plot of one reading's history.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import Plot from "uplot";
import { callAgent } from "../api";
import { count, moment, value, words } from "../format";
import { usePoll } from "../hooks";
import { theme } from "../theme";
import type { Reading } from "../types";
import { Choice } from "./Choice";
import type { AgentReading } from "./Readings";

type Column = (number | null)[];
type Columns = [times: number[], values: Column, least?: Column, greatest?: Column];

function level(json: unknown): number | null {
  if (typeof json === "number") return json;
  return { on: 1, true: 1, off: 0, false: 0 }[String(json).toLowerCase()] ?? null;
}

function columns({ samples = [], summaries }: Reading): Columns {
  if (!summaries) return [samples.map((it) => it.at), samples.map((it) => level(it.value))];
  const column = (key: "at" | "min" | "mean" | "max"): number[] => summaries.map((it) => it[key]);
  return [column("at"), column("mean"), column("min"), column("max")];
}

function Chart({ data, unit, isStepped }: { data: Columns; unit: string; isStepped: boolean }): JSX.Element {
  const [holder, plot] = [useRef<HTMLDivElement>(null), useRef<Plot | undefined>(undefined)];
  useEffect(() => {
    if (!holder.current) return;
    const { accent, muted, line } = theme();
    const axis = { stroke: muted, grid: { stroke: line, width: 1 }, ticks: { show: false } };
    const bounds = ["Least", "Greatest"].map((label) => ({ label, stroke: muted, dash: [3, 3] }));
    const paths = isStepped ? Plot.paths.stepped?.({ align: 1 }) : undefined;
    const main = { label: `${data[2] ? "Mean" : "Value"} ${unit}`, stroke: accent, width: 2, ...(paths && { paths }) };
    const size = { width: holder.current.clientWidth, height: 260 };
    const options = { ...size, axes: [axis, { ...axis, size: 60 }], series: [{}, main, ...(data[2] ? bounds : [])] };
    plot.current = new Plot({ ...options, cursor: { drag: { x: false } } }, data as Plot.AlignedData, holder.current);
    return () => plot.current?.destroy();
  }, [data.length]);
  useEffect(() => plot.current?.setData(data as Plot.AlignedData), [data]);
  return <div ref={holder} />;
}

export function History({ reading, onClose }: { reading: AgentReading; onClose: () => void }): JSX.Element {
  const { agent, subject, relation, unit } = reading;
  const [by, setBy] = useState("sample");
  const dialog = useRef<HTMLDialogElement>(null);
  const ask = () => callAgent<{ readings: Reading[] }>(agent, "readings", { subject, relation, by });
  const answer = usePoll(ask, 3000, [by]);
  useEffect(() => dialog.current?.showModal(), []);
  const found = answer?.readings?.[0];
  const data = found && columns(found);
  const numbers = data?.[1].filter((number) => number !== null) ?? [];
  return (
    <dialog ref={dialog} class="card" aria-label="History" onClose={onClose}>
      <header class="heading">
        <h2>
          {words(relation)} · {subject}
        </h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      <Choice
        label="Period"
        options={{ sample: "Recent", hour: "By hour", day: "By day" }}
        chosen={by}
        onChoose={setBy}
      />
      {data && numbers.length > 0 ? (
        <>
          <Chart data={data} unit={unit} isStepped={typeof reading.value !== "number"} />
          <p class="muted">
            {count(numbers.length, "point")} since {moment(data[0][0] ?? 0)}, from {value(Math.min(...numbers))} to{" "}
            {value(Math.max(...numbers))} {unit}
          </p>
        </>
      ) : (
        <p class="muted">{answer ? answer.message || "There are no numbers to plot." : "Loading…"}</p>
      )}
    </dialog>
  );
}
