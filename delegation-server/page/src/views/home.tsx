// A home's approvals, councils, agenda and insights.

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { callAgent, callFleet } from "../api";
import { canControl } from "../fleet";
import { moment, value, words } from "../format";
import { usePoll } from "../hooks";
import { Empty } from "../parts/Empty";
import { tell } from "../parts/Toasts";
import type { View } from ".";
import "../style/home.css";

interface Request {
  function: string;
  params: Record<string, unknown>;
}

interface Act extends Request {
  id: string;
  requested_by: string;
  status: string;
  reason?: string;
  expires?: string;
}

interface Council {
  id: string;
  at: string;
  trigger_event: { type?: unknown; data?: unknown };
  conversation_sequence: { entity: string; response: string; error?: string; function_requests: Request[] | null }[];
  executed_functions: Act[];
  refused_functions: Act[];
  awaiting_approval: Act[];
}

interface Note {
  id: string;
  text: string;
  at?: string;
  due?: string;
  result?: string | null;
}

type Status = Record<"approvals" | "acts", Act[]> &
  Record<"agenda" | "todos" | "notices" | "insights" | "experiments", Note[]> & {
    agent: string;
    councils: Council[];
  };

function when(time?: string): string {
  return time ? moment(Date.parse(time) / 1000) : "";
}

function wish({ function: name, params }: Request): string {
  return [name, ...Object.entries(params).map(([key, given]) => `${key} ${value(given)}`)].join(" · ");
}

function Card({ title, children }: { title: string; children: ComponentChildren[] }): JSX.Element | null {
  return children.length === 0 ? null : (
    <section class="card minutes" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function Outcome({ act, children }: { act: Act; children?: ComponentChildren }): JSX.Element {
  const tone = act.status === "success" ? "tag on" : ["refused", "failed"].includes(act.status) ? "tag bad" : "tag";
  return (
    <div class="minute">
      <div>
        <strong>{wish(act)}</strong> <span class={tone}>{words(act.status)}</span>
        <small>
          {[`asked by ${act.requested_by}`, act.reason, act.expires && `expires ${when(act.expires)}`]
            .filter(Boolean)
            .join(" · ")}
        </small>
      </div>
      {children}
    </div>
  );
}

function Minutes({ council, isOpen }: { council: Council; isOpen: boolean }): JSX.Element {
  const { trigger_event: event, executed_functions, awaiting_approval, refused_functions } = council;
  return (
    <details open={isOpen}>
      <summary>
        {words(value(event.type ?? "event"))} <span class="muted">{when(council.at)}</span>
      </summary>
      <small>{value(event.data)}</small>
      {council.conversation_sequence.map((turn, place) => (
        <blockquote key={place}>
          <strong>{words(turn.entity)}</strong>{" "}
          {turn.error ? <span class="bad-text">{turn.error}</span> : turn.response}
          {turn.function_requests && <small>requests {turn.function_requests.map(wish).join("; ")}</small>}
        </blockquote>
      ))}
      {[...executed_functions, ...awaiting_approval, ...refused_functions].map((act) => (
        <Outcome key={act.id} act={act} />
      ))}
    </details>
  );
}

function Home({ status }: { status: Status }): JSX.Element {
  const [used, setUsed] = useState<string[]>([]);
  const button = (label: string, call: string, id: string): JSX.Element => {
    const press = async (): Promise<void> => {
      setUsed((ids) => [...ids, id]);
      const reply = await callAgent(status.agent, "home-change", { call, id });
      if (!reply.success) setUsed((ids) => ids.filter((other) => other !== id));
      tell({ text: reply.message, good: reply.success });
    };
    const isOff = !canControl() || used.includes(id);
    return (
      <button type="button" class={call === "approve" ? "primary" : undefined} disabled={isOff} onClick={press}>
        {label}
      </button>
    );
  };
  const notes = (title: string, list: Note[], label?: string): JSX.Element => (
    <Card title={title}>
      {list.map((note) => (
        <div class="minute" key={note.id ?? note.text}>
          <div>
            {note.text}
            <small>{note.result ?? when(note.due ?? note.at)}</small>
          </div>
          {label && button(label, "done", note.id)}
        </div>
      ))}
    </Card>
  );
  return (
    <>
      <h1>{words(status.agent)}</h1>
      <Card title="Waiting for approval">
        {status.approvals.map((act) => (
          <Outcome key={act.id} act={act}>
            <div class="buttons">
              {button("Approve", "approve", act.id)}
              {button("Deny", "deny", act.id)}
            </div>
          </Outcome>
        ))}
      </Card>
      <Card title="Councils">
        {status.councils.map((council, place) => (
          <Minutes key={council.id} council={council} isOpen={place === 0} />
        ))}
      </Card>
      {notes("Planned", status.agenda, "Cancel")}
      {notes("To do", status.todos, "Done")}
      {notes("Notices", status.notices.slice(0, 8))}
      {notes("Insights", status.insights)}
      {notes("Experiments", status.experiments)}
      <Card title="Requests">
        {status.acts.map((act) => (
          <Outcome key={act.id} act={act} />
        ))}
      </Card>
      {status.acts.length + status.notices.length === 0 && <p class="muted">Nothing has been noticed or asked yet.</p>}
    </>
  );
}

function Page(): JSX.Element {
  const answer = usePoll(() => callFleet<Status>("home-query"), 1000, []);
  const homes = (answer?.replies ?? []).toSorted((a, b) => value(a.agent).localeCompare(value(b.agent)));
  if (homes.length === 0) {
    return answer ? (
      <Empty title="No home is running">
        Give an agent an <code>[agent.home]</code> table, and its councils and requests appear here.
      </Empty>
    ) : (
      <Empty title="Loading…" />
    );
  }
  return (
    <div class="page stack">
      {homes.map((reply) =>
        reply.success ? (
          <Home key={reply.agent} status={reply as Status} />
        ) : (
          <p key={reply.agent} class="bad-text">
            {reply.agent}: {reply.message}
          </p>
        ),
      )}
    </div>
  );
}

export const home: View = { path: "home", title: "Council", icon: "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12h5", Page };
