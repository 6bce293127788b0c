// Previewing and delegating a task, for every view that makes one.

import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Answer, call, freshId } from "../api";
import { duration } from "../format";
import type { Mission } from "../types";
import { Why } from "./Why";

export interface Delegation {
  /** The reply to the last preview, or a refusal to delegate. */
  plan?: Answer<Mission>;
  busy: boolean;
  preview: () => Promise<void>;
  /** Returns the mission's id if it was accepted. */
  delegate: () => Promise<string | undefined>;
}

/** Delegates a task. Until its fate is known it keeps its id, so that a second try cannot start a second mission. */
export function useSubmit(): [boolean, (task: string) => Promise<Answer<Mission>>] {
  const [busy, setBusy] = useState(false);
  const open = useRef<{ task: string; id: string } | undefined>(undefined);
  const submit = async (task: string): Promise<Answer<Mission>> => {
    if (open.current?.task !== task) open.current = { task, id: freshId() };
    setBusy(true);
    const reply = await call<Mission>("delegate", { task_description: task, id: open.current.id });
    setBusy(false);
    if (!reply.lost && !reply.unavailable) open.current = undefined;
    return reply;
  };
  return [busy, submit];
}

/** `task` is JSON or YAML text. */
export function useDelegation(task: string): Delegation {
  const [result, setResult] = useState<{ task: string; plan: Answer<Mission> }>();
  const [busy, submit] = useSubmit();
  const latest = useRef(0);
  const preview = async (): Promise<void> => {
    const number = ++latest.current;
    const plan = await call<Mission>("delegate", { task_description: task, dry_run: true });
    if (number === latest.current) setResult({ task, plan });
  };
  const delegate = async (): Promise<string | undefined> => {
    latest.current += 1;
    const reply = await submit(task);
    setResult(reply.success ? undefined : { task, plan: reply });
    return reply.success ? reply.id : undefined;
  };
  return { plan: result?.task === task ? result.plan : undefined, busy, preview, delegate };
}

/** The record in a reply, unless the reply is a bare refusal. */
export function recordOf(reply?: Answer<Mission>): Mission | undefined {
  return reply?.leaves ? (reply as Mission) : undefined;
}

export function PlanSummary({ plan }: { plan: Answer<Mission> }): JSX.Element {
  const mission = recordOf(plan);
  const end = mission?.leaves.reduce((end, leaf) => Math.max(end, leaf.planned_s?.[1] ?? 0), 0) ?? 0;
  return (
    <section aria-label="Plan" class="stack">
      {plan.success && mission?.agents.length ? (
        <p>
          <strong>{mission.agents.join(", ")}</strong> would finish in <strong>{duration(end)}</strong>.
        </p>
      ) : (
        <p role="alert" class={plan.success ? "" : "bad-text"}>
          {plan.message}
        </p>
      )}
      {mission && <Why mission={mission} />}
    </section>
  );
}
