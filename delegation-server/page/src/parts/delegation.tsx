// Previewing and delegating a task, for every view that makes one.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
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

/** `task` is JSON or YAML text. */
export function useDelegation(task: string): Delegation {
  const [result, setResult] = useState<{ task: string; plan: Answer<Mission> }>();
  const [busy, setBusy] = useState(false);
  // After a lost reply the id is used again, so that a second try cannot start a second mission.
  const [id, latest] = [useRef(""), useRef(0)];
  useEffect(() => {
    id.current = "";
  }, [task]);
  const preview = async (): Promise<void> => {
    const number = ++latest.current;
    const plan = await call<Mission>("delegate", { task_description: task, dry_run: true });
    if (number === latest.current) setResult({ task, plan });
  };
  const delegate = async (): Promise<string | undefined> => {
    id.current ||= freshId();
    latest.current += 1;
    setBusy(true);
    const reply = await call<Mission>("delegate", { task_description: task, id: id.current });
    setBusy(false);
    if (!reply.lost) id.current = "";
    setResult(reply.success ? undefined : { task, plan: reply });
    return reply.success ? reply.id : undefined;
  };
  return { plan: result?.task === task ? result.plan : undefined, busy, preview, delegate };
}

/** The record in a reply, unless the reply is a bare refusal. */
export function recordOf(reply?: Answer<Mission>): Mission | undefined {
  return reply?.id ? (reply as Mission) : undefined;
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
