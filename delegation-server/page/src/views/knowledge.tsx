// An agent's semantic network: a query, the graph around one element, and the schedules.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { callAgent, callFleet } from "../api";
import { canControl } from "../fleet";
import { count, duration, moment, value } from "../format";
import { usePoll, useRoute } from "../hooks";
import { Around, type Neighbourhood } from "../parts/Around";
import { Empty } from "../parts/Empty";
import { tell } from "../parts/Toasts";
import "../style/knowledge.css";
import type { View } from ".";

const ROWS = 200;

interface Matches {
  variables: string[];
  rows: Record<string, unknown>[];
  truncated: boolean;
}

interface Schedule {
  name: string;
  at?: string;
  after?: number;
  every?: number;
  cron?: string;
  time_zone?: string;
  task?: { name?: string; label?: string };
  command?: string;
  arguments?: unknown[];
}

function address(agent: string, node: string): string {
  return `#/knowledge/${agent}/${new URLSearchParams({ node })}`;
}

function Ask(props: { label: string; hint: string; button: string; onAsk: (text: string) => void }): JSX.Element {
  const [text, setText] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    props.onAsk(text);
  };
  return (
    <form class="ask" onSubmit={submit}>
      <input
        aria-label={props.label}
        placeholder={props.hint}
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit">{props.button}</button>
    </form>
  );
}

function Query({ agent, onChoose }: { agent: string; onChoose: (node: string) => void }): JSX.Element {
  const [pattern, setPattern] = useState("");
  const ask = async () =>
    pattern.trim() ? callAgent<Matches>(agent, "kb-query", { call: "query", pattern, limit: ROWS }) : undefined;
  const reply = usePoll(ask, 3000, [pattern]);
  const { variables = [], rows = [] } = reply ?? {};
  return (
    <section class="card stack" aria-label="Query">
      <h2>Query</h2>
      <Ask label="Pattern" hint="device_enabled _-> _x;;" button="Search" onAsk={setPattern} />
      {reply && (
        <p class={reply.success ? "muted" : "bad-text"}>
          {reply.success
            ? `${reply.truncated ? "The first " : ""}${count(rows.length, "match", "matches")}`
            : reply.message}
        </p>
      )}
      {rows.length > 0 && variables.length > 0 && (
        <table class="listing">
          <thead>
            <tr>
              {variables.map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr key={index}>
                {variables.map((name) => (
                  <td key={name}>
                    {typeof row[name] === "string" ? (
                      <button type="button" class="quiet" onClick={() => onChoose(value(row[name]))}>
                        {value(row[name]).slice(0, 200)}
                      </button>
                    ) : (
                      value(row[name]).slice(0, 200)
                    )}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </section>
  );
}

function Graph(props: { agent: string; node: string; onChoose: (node: string) => void }): JSX.Element {
  const { agent, node, onChoose } = props;
  const ask = async () => (node ? callAgent<Neighbourhood>(agent, "kb-query", { call: "around", node }) : undefined);
  const reply = usePoll(ask, 3000, [node]);
  return (
    <section class="card stack" aria-label="Graph">
      <h2>Graph</h2>
      <Ask label="Element" hint="The name of a node, such as handler" button="Draw" onAsk={onChoose} />
      {reply?.success === false && <p class="bad-text">{reply.message}</p>}
      {reply?.success && <Around graph={reply as Neighbourhood} address={(id) => address(agent, id)} />}
      {!!reply?.more && <p class="muted">{count(reply.more, "more connector")} not shown</p>}
    </section>
  );
}

function when({ at, after, every, cron, time_zone }: Schedule): string {
  const times = at ? `at ${at}` : (cron ?? (every ? `every ${duration(every)}` : `after ${duration(after ?? 0)}`));
  return time_zone ? `${times} (${time_zone})` : times;
}

function job({ task, command, arguments: given = [] }: Schedule): string {
  return task ? value(task.label ?? task.name ?? "goal") : [command, ...given.map(value)].join(" ").slice(0, 200);
}

function Schedules({ agent }: { agent: string }): JSX.Element {
  const [changes, setChanges] = useState(0);
  const ask = () =>
    callAgent<{ schedules: { schedule: Schedule; next: string }[] }>(agent, "kb-query", { call: "schedules" });
  const reply = usePoll(ask, 3000, [changes]);
  const cancel = async (name: string): Promise<void> => {
    const { success, message } = await callAgent(agent, "kb-change", { call: "cancel", name });
    tell({ text: success ? `Cancelled ${name}` : message, good: success });
    setChanges((count) => count + 1);
  };
  return (
    <section class="card" aria-label="Schedules">
      <h2>Schedules</h2>
      {reply?.success === false && <p class="bad-text">{reply.message}</p>}
      {reply?.schedules?.length === 0 && <p class="muted">Nothing is scheduled.</p>}
      <table class="listing">
        <tbody>
          {reply?.schedules?.map(({ schedule, next }) => (
            <tr key={schedule.name}>
              <th>{schedule.name}</th>
              <td>{moment(Date.parse(next) / 1000)}</td>
              <td class="muted">{when(schedule)}</td>
              <td>{job(schedule)}</td>
              <td>
                <button type="button" disabled={!canControl()} onClick={() => cancel(schedule.name)}>
                  Cancel
                </button>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function Network({ agent }: { agent: string }): JSX.Element {
  const node = new URLSearchParams(useRoute()[2]).get("node") ?? "";
  const setNode = (node: string): void => location.assign(address(agent, node));
  return (
    <>
      <Query agent={agent} onChoose={setNode} />
      <Graph agent={agent} node={node} onChoose={setNode} />
      <Schedules agent={agent} />
    </>
  );
}

function Page({ item }: { item?: string }): JSX.Element {
  const found = usePoll(() => callFleet("kb-query"), 5000, []);
  // An agent that is slow to answer once keeps its place.
  const [seen] = useState(new Set<string>());
  for (const { agent } of found?.replies ?? []) if (agent) seen.add(agent);
  const agents = [...seen].sort();
  const agent = item || [...seen][0];
  if (!agent) {
    return found ? (
      <Empty title="No agent shares its knowledge">
        Give an agent an <code>[agent.network]</code> table in its fleet file, and its network appears here.
      </Empty>
    ) : (
      <Empty title="Loading…" />
    );
  }
  return (
    <div class="page stack">
      <div class="heading">
        <h1>Knowledge of {agent}</h1>
        <div class="buttons">
          {agents
            .filter((other) => other !== agent)
            .map((other) => (
              <a key={other} href={`#/knowledge/${other}`}>
                {other}
              </a>
            ))}
        </div>
      </div>
      <Network key={agent} agent={agent} />
    </div>
  );
}

export const knowledge: View = {
  path: "knowledge",
  title: "Knowledge",
  icon: "M3 10h4v4H3zM17 3h4v4h-4zM17 17h4v4h-4zM7 11l10-6M7 13l10 6",
  Page,
};
